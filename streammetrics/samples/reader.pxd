cimport cython
from libc.math cimport fabs

from streammetrics.samples.sample cimport Sample

cdef class Reader:
    cdef void read(self, Sample sample, y_true, y_pred, w) except *
    cpdef truth(self, Sample sample, y_true)
    cpdef prediction(self, Sample sample, y_pred)
    @cython.final
    cdef inline double number(self, value, str name) except? -1
    @cython.final
    cdef inline double weight(self, w) except -1
    @cython.final
    cdef double probability(self, value, str name) except -1
    @cython.final
    cdef inline label(self, value, str name)
    @cython.final
    cdef inline bint is_mapping(self, value) except -1


@cython.final
cdef class Numbers(Reader):
    cdef double low, high

    cdef inline double value(self, value, str name) except? -1
