cimport cython

@cython.no_gc
@cython.final
cdef class Sample:
    cdef public double y, p, guess, w, t
    cdef public bint clocked
    cdef public object label, predicted, key
    cdef public dict scores

    cdef int assign(self, Sample other) except -1


cdef class Batch:
    cdef readonly Py_ssize_t size
    cdef readonly const double[:] y, p, w, t
    cdef const unsigned char[:] guess
    cdef bint unweighted, stamped, clocked
    cdef list keys

    @cython.final
    cdef int load_stamps(self, Py_ssize_t i, Sample sample) except -1
    cdef int load(self, Py_ssize_t i, Sample sample) except -1
    @cython.final
    cdef Py_ssize_t heaviest(self, Py_ssize_t start, Py_ssize_t stop) noexcept


cdef class ClassBatch(Batch):
    cdef readonly list labels
    cdef readonly const Py_ssize_t[:] true, predicted
    cdef readonly object matrix
