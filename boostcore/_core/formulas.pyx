"""A list of elementwise operations, which threads work out in one pass over the rows."""

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.formula cimport (
    ABSOLUTE, ADD, ARRAY, CONSTANT, DIVIDE, EXP, FORMULA_ROWS, LOG, MAXIMUM, MINIMUM, MOST_TERMS, MULTIPLY, NEGATIVE,
    SIGN, SUBTRACT, Formula, Term,
)
from boostcore._core.memory cimport address, divide_up
from boostcore._core.team cimport Team

# By the names of NumPy's functions.
OPERATIONS = {
    "add": ADD, "subtract": SUBTRACT, "multiply": MULTIPLY, "divide": DIVIDE, "minimum": MINIMUM, "maximum": MAXIMUM,
    "negative": NEGATIVE, "absolute": ABSOLUTE, "sign": SIGN, "exp": EXP, "log": LOG,
}


cdef class Program:
    """The first terms are the arrays. Each later one is a float, or an operation's name and its operands' places."""

    cdef Formula formula
    cdef int n_arrays

    def __cinit__(self, int n_arrays, list terms not None, list results not None):
        cdef Formula* formula = &self.formula
        cdef int place
        if not 0 < n_arrays <= MOST_TERMS - len(terms) or len(results) > MOST_TERMS:
            raise ValueError(f"a formula needs an array, and has at most {MOST_TERMS} terms")
        self.n_arrays, formula.n_terms, formula.n_outputs = n_arrays, n_arrays + len(terms), len(results)
        for place in range(n_arrays):
            formula.terms[place] = Term(ARRAY, 0, 0, 0, NULL)
        for place, term in enumerate(terms, n_arrays):
            if isinstance(term, float):
                formula.terms[place] = Term(CONSTANT, 0, 0, term, NULL)
            else:
                first, second = range(place)[term[1]], range(place)[term[len(term) - 1]]
                formula.terms[place] = Term(OPERATIONS[term[0]], first, second, 0, NULL)
        for place, result in enumerate(results):
            formula.results[place] = range(formula.n_terms)[result]

    @property
    def n_outputs(self):
        return self.formula.n_outputs

    def run(self, Team team not None, list arrays not None, list outputs not None):
        """All must be contiguous arrays of doubles."""
        cdef Formula job = self.formula
        cdef int place
        sizes = {array.nbytes for array in arrays + outputs}
        if len(arrays) != self.n_arrays or len(outputs) != job.n_outputs or len(sizes) > 1:
            raise ValueError("a formula's arrays must all be as large as the scores")
        job.count = arrays[0].nbytes // sizeof(double)
        for place in range(self.n_arrays):
            job.terms[place].array = <double*>address(arrays[place])
        for place in range(job.n_outputs):
            job.outputs[place] = <double*>address(outputs[place])
        team.run(kernels().formula_rows, &job, divide_up(job.count, FORMULA_ROWS), 0.5 * job.n_terms * job.count)
