cimport cython
from cpython.time cimport time

from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample

@cython.final
cdef class Stamps:
    cdef readonly bint timed, counted
    cdef public bint replayed
    cdef readonly int levels
    cdef readonly double max_skew
    cdef double horizon
    cdef Reader reader

    cdef int read(self, Sample sample, t, key) except -1
    cdef double seconds(self, t) except? -1
    cdef group(self, key)
    cdef name(self, value)
