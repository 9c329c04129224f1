cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

@cython.final
cdef class Guard:
    cdef int depth
    cdef long owner
    cdef bint waiting
    cdef object queue

    cdef int acquire(self) except -1
    cdef void release(self) noexcept
    cdef int wait(self) except -1
