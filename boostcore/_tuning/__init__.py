"""Tuning, which docs/tuning.md describes. It works through the loss contract alone."""
