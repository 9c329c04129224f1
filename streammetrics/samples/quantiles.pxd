cimport cython

from streammetrics.samples.numbers cimport Numbers
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Sample, output

cdef double pinball(double level, double y, double p) noexcept

@cython.final
cdef class QuantileReader(Reader):
    cdef tuple levels
    cdef Py_ssize_t lowest, highest
    cdef Numbers numbers

    cdef read_several(self, Sample sample, y_true, y_pred)
    cdef list forecasts(self, y_pred)
