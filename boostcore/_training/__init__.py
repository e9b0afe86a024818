"""The training loop, which knows no loss by name."""
