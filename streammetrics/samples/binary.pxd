cimport cython
from libc.math cimport exp

from streammetrics.samples.reader cimport Reader, refuse
from streammetrics.samples.sample cimport Sample

cdef double sigmoid(double logit) noexcept

@cython.final
cdef class BinaryReader(Reader):
    cdef readonly object positive
    cdef readonly double threshold
    cdef bint labels, probabilities, logits
    cdef str label_advice, score_advice
    cdef object yes, no

    cdef inline int predict(self, Sample sample, y_pred) except -1
    cdef inline bint is_positive(self, value, str name) except -1
    cdef bint remember(self, label, str name) except -1
    cdef bint judge(self, label, str name) except -1
    cdef inline double score(self, value) except? -1
    cdef double from_row(self, row) except? -1
    cdef check_column(self, y_true, y_pred)
