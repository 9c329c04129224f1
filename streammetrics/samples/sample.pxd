cimport cython

@cython.no_gc
@cython.final
cdef class Sample:
    cdef public double y, p, guess, w, t
    cdef public bint clocked
    cdef public object label, predicted, key
    cdef public dict scores

    cdef assign(self, Sample other)


cdef class Batch:
    cdef readonly Py_ssize_t size
    cdef readonly const double[:] y, p, w, t
    cdef double threshold
    cdef bint stamped, clocked
    cdef list keys

    @cython.final
    cdef void load_stamps(self, Py_ssize_t i, Sample sample) except *
    cdef void load(self, Py_ssize_t i, Sample sample) except *


cdef class ClassBatch(Batch):
    cdef readonly list labels
    cdef readonly const Py_ssize_t[:] true, predicted
    cdef readonly object matrix
