cimport cython

from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample, output

@cython.final
cdef class PairReader(Reader):
    cdef Reader inner

    cdef tuple both(self, y_pred)
