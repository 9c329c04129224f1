cimport cython
from cpython.time cimport time

from streammetrics.metrics.core cimport MetricCore
from streammetrics.samples.sample cimport Sample
from streammetrics.samples.stamps cimport Stamps
from streammetrics.states.state cimport State
from streammetrics.windows.groups cimport Groups

cdef class StampedCore(MetricCore):
    cdef public Stamps _stamps


cdef class GroupedCore(StampedCore):
    cdef public dict _views
