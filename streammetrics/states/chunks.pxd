cimport cython

from streammetrics.samples.sample cimport Batch

@cython.final
cdef class Chunks:
    cdef Batch batch
    cdef Py_ssize_t limit, end, stop, size, heaviest
    cdef bint unweighted
    cdef const double* y
    cdef const double* p
    cdef const double* w
    cdef object spare
    cdef double[:, ::1] rows

    cdef bint advance(self) except -1
    cdef const double* column(self, const double[:] values, Py_ssize_t row) except NULL
    cdef double* scratch(self, Py_ssize_t row) except NULL
    cdef void weigh(self, const double* w) noexcept
    cdef double drop_undefined(self, double* terms) except? -1
