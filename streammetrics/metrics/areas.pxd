cimport cython
from libc.math cimport NAN

from streammetrics.states.histogram cimport Histogram
from streammetrics.states.bins cimport Bins

cdef double share(double part, double whole) noexcept
cdef Bins measured(Histogram state)
