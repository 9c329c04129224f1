cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX as ONES

from streammetrics.states.ranges cimport Key, Ranges

cdef Key mask_of(Key value) noexcept
cdef (double, double) cost_per_weight(Ranges ranges) noexcept
cdef double fold(Ranges ranges, Py_ssize_t most) except -1
cdef void fold_once(Ranges ranges, double[::1] costs, double light) noexcept
cdef limits(Ranges ranges, double light)
