cimport cython
from libc.math cimport NAN, fabs, log, log1p

cpdef enum Term:
    ABSOLUTE, SQUARED, SIGNED, SIZE, SQUARED_LOG, RELATIVE, SYMMETRIC, SURPRISE, READY

cdef double term_of(Term term, double y, double p) noexcept
cdef double write_terms(Term term, const double* y, const double* p, Py_ssize_t size, double* out) noexcept
cdef (double, double, double, double, double, double) sum_terms(
    Term term, const double* y, const double* p, Py_ssize_t size
) noexcept
