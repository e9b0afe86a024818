from boostcore._core.layout cimport lay_out_groups
from boostcore._core.matrix cimport view_matrix
from boostcore._core.presort cimport presort
from boostcore._core.team cimport Team


cdef class Dataset:
    """A matrix sorted once, for any number of trees whose leaves have at least `min_rows` rows.

    It keeps X alive and reads thresholds from it.
    """

    def __cinit__(self, X, const unsigned char[::1] is_categorical, max_bins, Team team not None, min_rows=1):
        self.arena = Arena()
        self.data.matrix = view_matrix(X, "csc", self.arena)
        if not self.n_rows or not self.n_features or len(is_categorical) != self.n_features:
            raise ValueError("a dataset needs rows, features, and a categorical flag for each feature")
        self.data.is_binned = max_bins is not None
        presort(&self.data, &is_categorical[0], max_bins or 0, self.arena, team)
        lay_out_groups(&self.data, min_rows, self.arena, team)

    @property
    def n_rows(self):
        return self.data.matrix.n_rows

    @property
    def n_features(self):
        return self.data.matrix.n_features

    @property
    def n_usable_features(self):
        """Those that are not constant."""
        return sum([can_split(&self.data.features[index]) for index in range(self.data.matrix.n_features)])
