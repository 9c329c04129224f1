cimport cython
from cpython.time cimport time

from streammetrics.metrics.metric cimport Metric
from streammetrics.samples.stamps cimport Stamps
from streammetrics.states.state cimport State

cdef class Stamped(Metric):
    cdef public Stamps _stamps
