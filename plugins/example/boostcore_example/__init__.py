"""Example losses for boostcore, which finds them through the entry points in pyproject.toml."""
