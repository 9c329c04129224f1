cimport cython
from libc.math cimport NAN, fabs, sqrt

from streammetrics.states.calibration cimport Calibration
from streammetrics.states.counts cimport Tallied, Tally
from streammetrics.states.means cimport Mean, Peak
from streammetrics.states.moments cimport Moments
from streammetrics.states.sketch cimport ErrorSketch

cpdef double divide(double top, double bottom) noexcept
cdef double clamp(double correlation) noexcept
