cimport cython

from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.samples.stamps cimport Stamps
from streammetrics.states.state cimport State

@cython.final
cdef class Columns:
    cdef Py_ssize_t size
    cdef object y_true, y_pred, w, t, key
    cdef bint one_weight, one_time, one_key

    cdef align(self, Reader reader)
    cdef Columns without(self, ignore)
    cdef Batch checked(self, Reader reader, Stamps stamps)
    cdef list one_by_one(self, Reader reader, Stamps stamps, State state, bint skip)
