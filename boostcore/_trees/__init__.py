"""Trees, from the compiled grower's results to a model's flat arrays. Nothing here knows a loss."""
