cdef extern from "Python.h":
    ctypedef struct PyMethodDef
    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method
    object PyDescr_NewMethod(type cls, PyMethodDef* method)

ctypedef PyMethodDescrObject* Descriptor
