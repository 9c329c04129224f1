cimport cython

from streammetrics.samples.sample cimport Sample

cpdef refuse(str name, value, code, str problem, str advice=*)

cdef class Reader:
    cdef public object ignore
    cdef readonly tuple classes
    cdef readonly bint columnar
    cdef object scalar_type

    cdef int read(self, Sample sample, y_true, y_pred) except -1
    cpdef truth(self, Sample sample, y_true)
    cpdef prediction(self, Sample sample, y_pred)
    @cython.final
    cdef double number(self, value, str name) except? -1
    @cython.final
    cdef double weight(self, w) except -1
    @cython.final
    cdef double probability(self, value, str name) except -1
    @cython.final
    cdef label(self, value, str name)
    @cython.final
    cdef bint ignores(self, y_true) except -1
    @cython.final
    cdef inline bint is_numpy_scalar(self, value) except -1
    @cython.final
    cdef row(self, value)
    @cython.final
    cdef dict by_class(self, list row, str name)
