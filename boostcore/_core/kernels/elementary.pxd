"""exp and log from plain adds and multiplies, so that every processor gives the same bits."""

from libc.float cimport DBL_MAX, DBL_MIN

from boostcore._core.kernels.vector cimport as_bits, from_bits, larger, quad, quad_bits, smaller, splat


cdef extern from *:
    """
    /* ln 2 in two parts; the first is short enough for its product with an exponent to be exact. */
    #define LN2_HIGH 0x1.62e42fee00000p-1
    #define LN2_LOW 0x1.a39ef35793c76p-33
    #define ROUNDER 0x1.8p52
    """
    const double LN2_HIGH
    const double LN2_LOW
    const double ROUNDER  # adding it leaves the nearest integer in the low bits


# exp(x) = power_of_two * exp(remainder). Callers run each half of exp in a loop of its own: the whole chain
# of dependent steps is too long for a processor to overlap with the next.
cdef struct Reduced:
    quad power_of_two
    quad remainder


cdef inline quad line(quad x, double constant, double slope) noexcept nogil:
    return splat(constant) + splat(slope) * x


cdef inline Reduced reduce_argument(quad x) noexcept nogil:
    """The first half of exp. The argument is held to -708..709, so the result is never zero or infinite."""
    x = smaller(splat(709), larger(splat(-708), x))
    cdef quad shifted = line(x, ROUNDER, 1.4426950408889634), exponent = shifted - splat(ROUNDER)
    cdef Reduced reduced
    reduced.remainder = (x - exponent * splat(LN2_HIGH)) - exponent * splat(LN2_LOW)
    reduced.power_of_two = from_bits((as_bits(shifted) << 52) + as_bits(splat(1)))
    return reduced


cdef inline quad exp_of(const Reduced* reduced) noexcept nogil:
    """Within 3 ulp, by Taylor's series, grouped so that few steps wait for each other."""
    cdef quad r = reduced.remainder, r2 = r * r, r4 = r2 * r2
    cdef quad low = line(r, 1 / 2., 1 / 6.) + r2 * line(r, 1 / 24., 1 / 120.)
    cdef quad middle = line(r, 1 / 720., 1 / 5040.) + r2 * line(r, 1 / 40320., 1 / 362880.)
    cdef quad high = line(r, 1 / 3628800., 1 / 39916800.) + r2 * splat(1 / 479001600.)
    return reduced.power_of_two * (splat(1) + ((r + r2 * low) + (r2 * r4) * (middle + r4 * high)))


cdef inline quad log_plus(quad x, quad correction) noexcept nogil:
    """log x for a positive normal x, with a small correction added before the last roundings."""
    # x = 2^exponent * m, with m within a factor of sqrt(2) of 1
    cdef quad_bits one = as_bits(splat(1)), biased = (as_bits(x) - as_bits(splat(0.7071067811865476)) + one) >> 52
    cdef quad m = from_bits(as_bits(x) - (biased << 52) + one)
    cdef quad exponent = from_bits(biased + as_bits(splat(ROUNDER))) - splat(ROUNDER + 1023)
    # log m = 2 atanh s
    cdef quad s = (m - splat(1)) / (m + splat(1)), z = s * s, z2 = z * z, z4 = z2 * z2
    cdef quad low = line(z, 2 / 3., 2 / 5.) + z2 * line(z, 2 / 7., 2 / 9.)
    cdef quad high = line(z, 2 / 11., 2 / 13.) + z2 * line(z, 2 / 15., 2 / 17.) + z4 * line(z, 2 / 19., 2 / 21.)
    cdef quad small = exponent * splat(LN2_LOW) + correction
    return exponent * splat(LN2_HIGH) + ((s + s) + (s * z * (low + z4 * high) + small))


cdef inline quad log_quad(quad x) noexcept nogil:
    """The argument is held to the positive normal numbers, so the result is never infinite. NaN stays NaN."""
    x = smaller(splat(DBL_MAX), larger(splat(DBL_MIN), x))
    return log_plus(x, x - x)


cdef inline quad log1p_quad(quad x) noexcept nogil:
    """For finite x >= 0, to full relative precision however small."""
    cdef quad sum = splat(1) + x
    return log_plus(sum, (x - (sum - splat(1))) / sum)
