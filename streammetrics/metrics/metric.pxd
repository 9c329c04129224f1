cimport cython

from streammetrics.metrics.guard cimport Guard
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Sample
from streammetrics.states.state cimport State

cdef class Metric:
    cdef readonly Reader _reader
    cdef readonly State _state
    cdef readonly Guard _guard
    cdef readonly object _formula, _bounds
    cdef readonly dict _settings
    cdef Sample _sample

    cdef void _look(self) except *
