cimport cython

from streammetrics.samples.sample cimport Batch, Sample, output
from streammetrics.states.state cimport State
from streammetrics.windows.nest cimport Nest
from streammetrics.windows.trackers cimport Tracker

@cython.final
cdef class Ring(Nest):
    cdef long long size, followed
    cdef Py_ssize_t slot
    cdef bint ordered
    cdef double reached
    cdef list samples
    cdef Tracker tracker


@cython.final
cdef class TwoTrackers(Tracker):
    cdef list sides, trackers
