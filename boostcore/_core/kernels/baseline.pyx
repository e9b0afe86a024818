"""The kernels for any processor: SSE2 on x86-64, Neon on Arm."""

include "level.pxi"
