cimport cython

@cython.no_gc
@cython.final
cdef class Sample:
    cdef public double y, p, guess, w, t
    cdef public bint clocked
    cdef public object label, predicted, key
    cdef public dict scores
    cdef public list outputs

    cdef int assign(self, Sample other) except -1


cdef class Batch:
    cdef readonly Py_ssize_t size
    cdef readonly const double[:] y, p, w, t
    cdef readonly const unsigned char[:] guess
    cdef readonly bint unweighted, stamped, clocked
    cdef readonly list names
    cdef readonly const Py_ssize_t[:] codes
    cdef public list outputs
    cdef public object name

    cpdef Batch span(self, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    cdef Batch like(self, Py_ssize_t size)
    @cython.final
    cdef int load_stamps(self, Py_ssize_t i, Sample sample) except -1
    cdef int load(self, Py_ssize_t i, Sample sample) except -1
    @cython.final
    cdef list outputs_at(self, Py_ssize_t i)


cdef class ClassBatch(Batch):
    cdef readonly list labels
    cdef readonly const Py_ssize_t[:] true, predicted
    cdef readonly object matrix

cpdef Sample output(double y, double p, double guess)
