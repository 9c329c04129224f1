cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memmove

ctypedef unsigned long long Key

cdef struct Range:
    Key low, high
    double positive, negative

cdef int bit_length(Key value) noexcept

cdef class Memory:
    cdef void* start

    @cython.final
    cdef void* resize(self, Py_ssize_t count, Py_ssize_t size, kind) except NULL


@cython.final
cdef class Ranges(Memory):
    cdef Range* at
    cdef readonly Py_ssize_t used, ordered, room

    cdef int reserve(self, Py_ssize_t room) except -1
    cdef int make_room(self, Py_ssize_t more) except -1
    cdef int trim(self, Py_ssize_t spare) except -1
    cdef int append(self, Key low, Key high, double positive, double negative) except -1
    cdef int extend(self, Ranges other, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef void move(self, Py_ssize_t to, Ranges source, Py_ssize_t start, Py_ssize_t count) noexcept
    cdef Py_ssize_t locate(self, Key key, Py_ssize_t first, Py_ssize_t stop) noexcept
    cdef (double, double) totals(self) noexcept
    cdef void scale(self, double positive, double negative) noexcept
    cdef int order(self) except -1
    cdef void sort_in(self, Ranges fresh) noexcept
    cdef Ranges sorted(self, Py_ssize_t start, Py_ssize_t stop)
    cdef void finish_sorting(self) noexcept
