cimport cython

from streammetrics.samples.classes cimport ClassReader
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample, output

cdef class OutputReader(Reader):
    cdef Reader inner
    cdef ClassReader names

    cdef dict by_name(self, row, str argument)


@cython.final
cdef class MultilabelReader(OutputReader):
    cdef double absent

    cdef dict by_label(self, value, str argument)
