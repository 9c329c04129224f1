cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Block:
    cdef readonly State a, b
    cdef readonly long long n
    cdef readonly double weight


@cython.final
cdef class TwoModels(State):
    cdef public State a, b
    cdef readonly dict memo
    cdef list closed
    cdef Block filling
    cdef double weight
    cdef object pending
    cdef Py_ssize_t checkpoint

    cdef int add_to_block(self, Sample first, Sample second, double least) except -1
    cdef Block open(self)
