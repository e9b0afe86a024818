"""Inner loops, written once in the .pxd files here and compiled once per vector level."""
