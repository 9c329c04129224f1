cimport cython
from libc.math cimport NAN

from streammetrics.samples.binary cimport BinaryReader
from streammetrics.samples.reader cimport Reader, refuse
from streammetrics.samples.sample cimport Sample
from streammetrics.samples.scores cimport ScoreRules

cdef bint is_plain(label) noexcept
cdef bint same(label, other) except -1

@cython.final
cdef class ClassReader(Reader):
    cdef Py_ssize_t max_classes
    cdef bint needs_scores, keeps_scores, ordered, batch
    cdef BinaryReader binary
    cdef ScoreRules rules
    cdef object state, text
    cdef double now
    cdef set known, fresh
    cdef list positions

    cdef inline bint takes_as_it_is(self, label) except -1
    cdef int read_any(self, Sample sample, y_true, y_pred) except -1
    cdef inline int read_classes(self, Sample sample, y_true, y_pred, row) except -1
    cdef inline int start(self, Sample sample) except -1
    cdef inline int predict(self, Sample sample, y_pred, row) except -1
    cdef inline of_class(self, value, str name)
    cdef change_kind(self, label, str name)
    cdef bint is_binary(self, row) except -1
    cdef bint is_plain_row(self, dict scores) except -1
    cdef dict plain_row(self, given)
    cdef read_scores(self, Sample sample, row)
