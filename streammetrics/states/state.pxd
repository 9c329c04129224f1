cimport cython

from streammetrics.samples.sample cimport Batch, Sample

cdef class State:
    cdef readonly long long n

    cdef int add(self, Sample sample) except -1
    cpdef add_many(self, Batch batch)
    @cython.final
    cdef add_range(self, Batch batch, Py_ssize_t start, Py_ssize_t stop)
    cpdef apply(self, formula)
    cpdef merge(self, State other)
    cpdef clear(self)
    cpdef footprint(self)
    cpdef advance(self, double t, bint clock)


@cython.final
cdef class Bundle(State):
    cdef readonly tuple parts
