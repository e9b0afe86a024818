"""The kernels' entry points, as one vector level hands them to the rest of the core."""

from boostcore._core.team cimport Task


cdef struct Kernels:
    Task grow_tree
    Task update_rows
    Task softmax_rows
    Task argmax_rows
    Task exp_values
    Task log_values
    Task formula_rows
    Task replay_tile
    Task explain_tile
    Task project_rows
    Task sum_class
    Task sort_couplings
    Task solve_leaf
