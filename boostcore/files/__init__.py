"""Read data files for training and prediction: CSV, TSV, Parquet and LIBSVM (see docs/files.md)."""

from boostcore.files.options import FORMATS, ReadOptions
from boostcore.files.reading import read_batches, read_training

__all__ = ["FORMATS", "ReadOptions", "read_batches", "read_training"]
