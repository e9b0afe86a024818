"""Read data files for training and prediction: CSV, TSV, Parquet and LIBSVM (see docs/files.md)."""

from boostcore.files._options import ReadOptions
from boostcore.files._reading import read_batches, read_examples, read_training

__all__ = ["ReadOptions", "read_batches", "read_examples", "read_training"]
