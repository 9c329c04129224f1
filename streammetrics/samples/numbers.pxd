cimport cython
from libc.math cimport fabs

from streammetrics.samples.reader cimport Reader, refuse
from streammetrics.samples.sample cimport Sample

@cython.final
cdef class Numbers(Reader):
    cdef double low, high

    cdef inline double value(self, value, str name) except? -1
    cdef refuse_size(self, value, str name)
