"""Reading a dense or sparse matrix in place."""

from libc.stdint cimport int32_t, int64_t

from boostcore._core.memory cimport Arena


cdef struct Matrix:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    const char* values
    # Dense:
    Py_ssize_t row_stride
    Py_ssize_t feature_stride
    bint is_float32
    # Sparse, by columns for training and by rows for prediction; NULL if dense:
    const int64_t* starts
    const int32_t* indices


cdef Matrix view_matrix(X, str sparse_format, Arena arena) except *


cdef inline double dense_value(const Matrix* matrix, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
    cdef const char* at = matrix.values + row * matrix.row_stride + feature * matrix.feature_stride
    return (<const float*>at)[0] if matrix.is_float32 else (<const double*>at)[0]


cdef inline double stored_value(const Matrix* matrix, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
    """A value that is known not to be zero, from a matrix that is dense or sparse by columns."""
    if not matrix.starts:
        return dense_value(matrix, row, feature)
    cdef int64_t low = matrix.starts[feature], high = matrix.starts[feature + 1] - 1, middle
    while low < high:
        middle = (low + high) // 2
        if matrix.indices[middle] < row:
            low = middle + 1
        else:
            high = middle
    return (<const double*>matrix.values)[low]
