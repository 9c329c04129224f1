cimport cython

from streammetrics.samples.reader cimport Reader, refuse
from streammetrics.samples.sample cimport Sample

@cython.final
cdef class BinaryReader(Reader):
    cdef readonly object positive
    cdef readonly double threshold
    cdef bint labels, probabilities
    cdef str label_advice, score_advice
    cdef object yes, no

    cdef inline int predict(self, Sample sample, y_pred) except -1
    cdef inline bint is_positive(self, value, str name) except -1
    cdef bint remember(self, label, str name) except -1
    cdef bint judge(self, label, str name) except -1
    cdef inline double score(self, value) except? -1
    cdef double from_mapping(self, scores) except? -1
