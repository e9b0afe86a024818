import numpy as np


cdef Matrix view_matrix(X, str sparse_format, Arena arena) except *:
    """Point at a float array or a canonical SciPy matrix, which `arena` then keeps alive."""
    cdef Matrix matrix = Matrix(0, 0, NULL, 0, 0, False, NULL, NULL)
    matrix.n_rows, matrix.n_features = X.shape
    if isinstance(X, np.ndarray):
        if X.dtype != np.float64 and X.dtype != np.float32:
            raise TypeError(f"the core reads float64 and float32, not {X.dtype}")
        matrix.values = <const char*>arena.keep(X)
        matrix.row_stride, matrix.feature_stride = X.strides
        matrix.is_float32 = X.itemsize == 4
    else:
        X = X.asformat(sparse_format)
        matrix.values = <const char*>arena.keep(np.ascontiguousarray(X.data, np.float64))
        matrix.starts = <const int64_t*>arena.keep(np.ascontiguousarray(X.indptr, np.int64))
        matrix.indices = <const int32_t*>arena.keep(np.ascontiguousarray(X.indices, np.int32))
    return matrix
