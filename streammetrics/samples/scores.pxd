cimport cython
from libc.math cimport INFINITY, NAN, exp, sqrt

from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Sample, output

cpdef double tolerance(Py_ssize_t classes) noexcept

@cython.final
cdef class ScoreRules:
    cdef bint logits, probabilities, strict, derives
    cdef double low, high
    cdef readonly int measure
    cdef Py_ssize_t top_k
    cdef str advice
    cdef Reader reader

    cdef read(self, Sample sample, dict scores, bint dense)
    cdef double checked(self, value) except? -1
    cdef derive(self, Sample sample, double top, double squares)
    cdef bint is_in_top(self, dict scores, label) except -1
