cimport cython

from streammetrics.samples.sample cimport Batch, ClassBatch, Sample
from streammetrics.states.histogram cimport Histogram
from streammetrics.states.state cimport State

@cython.final
cdef class ClassHistograms(State):
    cdef readonly dict classes
    cdef readonly long long scored
    cdef double weight, squares, absent
    cdef Py_ssize_t capacity, waiting_rows
    cdef list waiting, columns

    cdef Histogram of(self, label)
    cdef dict caught_up(self)
