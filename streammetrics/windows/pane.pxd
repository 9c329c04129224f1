cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Pane(State):
    cdef State template, state
    cdef tuple samples, known_labels
    cdef bytes packed
    cdef Py_ssize_t size, bins, too_late
    cdef int few
    cdef bint at_floor

    cdef void changed(self) noexcept
    cdef State unpacked(self)
    cpdef State view(self)
    cpdef State open(self)
    cdef int add_to(self, State target) except -1
    cdef int pack(self) except -1

cdef Py_ssize_t width_of(Sample sample) except -1
cdef Py_ssize_t batch_width(Batch batch) except -1
cdef bint is_long(Py_ssize_t rows, Py_ssize_t width) noexcept
