"""Compare losses on the same rows."""
