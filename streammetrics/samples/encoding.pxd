cimport cython

cdef _encode_whole(const long long[:] values, long long low, Py_ssize_t width, check, dict codes)
cdef _encode_objects(list values, check, dict codes)
