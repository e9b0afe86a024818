from cpython.pycapsule cimport PyCapsule_New

from boostcore._core.kernels.formula cimport formula_rows
from boostcore._core.kernels.newton cimport project_rows, solve_leaf, sort_couplings, sum_class
from boostcore._core.kernels.replay cimport replay_tile
from boostcore._core.kernels.scores cimport update_rows
from boostcore._core.kernels.shapley cimport explain_tile
from boostcore._core.kernels.softmax cimport argmax_rows, exp_values, log_values, softmax_rows
from boostcore._core.kernels.table cimport Kernels
from boostcore._core.kernels.tree cimport grow_tree

cdef Kernels table = Kernels(
    grow_tree, update_rows, softmax_rows, argmax_rows, exp_values, log_values, formula_rows, replay_tile,
    explain_tile, project_rows, sum_class, sort_couplings, solve_leaf,
)
KERNELS = PyCapsule_New(&table, NULL, NULL)
