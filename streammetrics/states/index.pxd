cimport cython
from libc.stdint cimport UINT64_MAX as ONES
from libc.string cimport memcpy

from streammetrics.samples.sample cimport Batch
from streammetrics.states.folding cimport limits
from streammetrics.states.ranges cimport Key, Memory, Range, Ranges, bit_length

cdef struct Section:
    Key base, last
    int shift, offset

cdef Key key_of(double score) noexcept
cdef double score_of(Key key) noexcept

@cython.final
cdef class Index:
    cdef Ranges ranges
    cdef Memory section_memory, table_memory
    cdef Section* sections
    cdef int* table
    cdef double[::1] limits
    cdef Key first_power, last_power
    cdef Py_ssize_t section_count, slot_count, room

    cdef int build_section(self, Py_ssize_t number, Py_ssize_t first, Py_ssize_t stop) except -1
    cdef int add_slots(self, Py_ssize_t count) except -1
    cdef inline bint take(self, Key low, Key high, double positive, double negative) noexcept
    cdef void absorb(self) noexcept

cdef (double, double, double, double) add_batch(
    Ranges ranges, Index index, Batch batch, Py_ssize_t start, Py_ssize_t stop
)
