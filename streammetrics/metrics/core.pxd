cimport cython
from cpython.pystate cimport PyThreadState, PyThreadState_Get

from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Guard:
    cdef int depth
    cdef PyThreadState* owner
    cdef bint waiting
    cdef object queue, __weakref__

    cdef inline int acquire(self) except -1
    cdef inline void release(self) noexcept
    cdef int wait(self) except -1


cdef class Core:
    cdef readonly Reader _reader
    cdef readonly State _state
    cdef readonly Guard _guard
    cdef readonly object _own_formula
    cdef Sample _sample

    cdef int _look(self) except -1
    @cython.final
    cdef inline Sample _spare(self)
    @cython.final
    cdef inline int _take(self, Sample sample, y_true, y_pred, w) except -1
