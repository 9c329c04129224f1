cimport cython

from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.samples.stamps cimport Stamps

@cython.final
cdef class Columns:
    cdef Py_ssize_t size
    cdef object y_true, y_pred, w, t, key
    cdef bint one_weight, one_time, one_key

    cdef align(self, Reader reader)
    cdef Columns without(self, ignore)
    cdef Batch checked(self, Reader reader, Stamps stamps)
    cdef unpack(self)
    cdef bint read(self, Py_ssize_t i, Reader reader, Stamps stamps, Sample sample) except -1
