cimport cython

from streammetrics.samples.binary cimport BinaryReader
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Sample
from streammetrics.states.state cimport State

@cython.final
cdef class ClassReader(Reader):
    cdef Py_ssize_t max_classes
    cdef bint needs_scores, keeps_scores, batch
    cdef BinaryReader binary
    cdef State state
    cdef object text
    cdef set known, fresh

    cpdef of_class(self, value, str name)
    cdef read_scores(self, Sample sample, scores)
