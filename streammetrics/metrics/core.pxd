cimport cython
from cpython.pystate cimport PyThreadState, PyThreadState_Get
from libc.math cimport NAN, fabs

from streammetrics.samples.binary cimport BinaryReader
from streammetrics.samples.classes cimport ClassReader
from streammetrics.samples.numbers cimport Numbers
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Guard:
    cdef int depth
    cdef Py_ssize_t users
    cdef PyThreadState* owner
    cdef bint waiting
    cdef object queue, __weakref__

    cdef inline int acquire(self) except -1
    cdef inline void release(self) noexcept
    cdef int wait(self) except -1


@cython.final
cdef class Buffer:
    cdef Py_ssize_t size
    cdef bint unweighted
    cdef double[::1] y, p, w
    cdef unsigned char[::1] guess
    cdef Batch batch
    cdef Numbers numbers
    cdef BinaryReader binary
    cdef bint any_labels

    cdef follow(self, reader)
    cdef inline bint offer(self, y_true, y_pred) except -1
    cdef inline int add(self, Sample sample, State state) except -1
    cdef int flush(self, State state) except -1


cdef class MetricCore:
    cdef readonly Reader _reader
    cdef State _store
    cdef Buffer _buffer
    cdef long long _unread
    cdef bint _may_buffer
    cdef readonly Guard _guard
    cdef readonly object _own_formula
    cdef Sample _sample

    cdef int _look(self) except -1
    @cython.final
    cdef int _update_locked(self, y_true, y_pred, w) except -1
    @cython.final
    cdef inline int _settle(self) except -1
    @cython.final
    cdef inline int _lock(self) except -1
    @cython.final
    cdef inline int _add(self, Sample sample) except -1
    @cython.final
    cdef inline Sample _spare(self)
    @cython.final
    cdef inline int _accept(self, Sample sample, y_true, y_pred, w) except -1
