cimport cython
from libc.math cimport NAN, fabs

from streammetrics.states.histogram cimport Histogram

cdef double share(double part, double whole) noexcept
