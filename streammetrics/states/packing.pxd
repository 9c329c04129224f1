cimport cython
from libc.stdint cimport UINT64_MAX as ONES

from streammetrics.states.index cimport key_of, score_of
from streammetrics.states.ranges cimport Key, Range, Ranges, bit_length

cdef bytes pack(Ranges ranges)
cdef int unpack(Ranges ranges, bytes data) except -1
cdef int unpack_version_1(Ranges ranges, bytes keys, bytes bits, bytes weights) except -1
cdef int kind_of(double weight) noexcept

@cython.final
cdef class Cursor:
    cdef object data
    cdef unsigned char* bytes
    cdef Py_ssize_t at, size

    cdef inline void write(self, Key number) noexcept
    cdef inline void write_weight(self, double weight, int kind) noexcept
    cdef inline Key read(self) except? 0
    cdef inline double read_weight(self, int kind) except -1
