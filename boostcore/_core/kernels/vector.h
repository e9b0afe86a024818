/* Vector types for the kernels, and the operations that C's operators do not give them.
 *
 * A quad is four doubles at every level, so that sums group alike and results are bit-identical.
 * A `shorts` is as many 16-bit integers as one register holds. */
#ifndef BOOSTCORE_VECTOR_H
#define BOOSTCORE_VECTOR_H

#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
/* The return type of a Cython function that is quick only with its callers' constants. Left to itself, a compiler
 * stops inlining once the module has grown. */
#define inlined_void __attribute__((always_inline)) void
#define BOOSTCORE_LIKELY(x) __builtin_expect(!!(x), 1)
#define VECTOR(type, bytes) type __attribute__((vector_size(bytes), aligned(sizeof(type)), may_alias))
#ifdef __AVX2__
#define SHORTS 16
#else
#define SHORTS 8
#endif

typedef double quad __attribute__((vector_size(32)));
typedef uint64_t quad_bits __attribute__((vector_size(32)));
typedef VECTOR(double, 16) pair;
typedef VECTOR(uint64_t, 16) pair_bits;
typedef VECTOR(uint16_t, 2 * SHORTS) shorts;
typedef VECTOR(int16_t, 2 * SHORTS) signed_shorts;

#define lane(x, i) ((x)[i])
#define as_bits(x) ((quad_bits)(x))
#define from_bits(x) ((quad)(x))
INLINE pair load_pair(const double *at) { return *(const pair *)at; }

#ifdef __AVX2__
#define LOW(x) ((pair){(x)[0], (x)[1]})
#define HIGH(x) ((pair){(x)[2], (x)[3]})
INLINE quad join(pair low, pair high) { return (quad){low[0], low[1], high[0], high[1]}; }
INLINE quad quad_of(double a, double b, double c, double d) { return (quad){a, b, c, d}; }
INLINE quad load(const double *at) { return _mm256_loadu_pd(at); }
INLINE quad load_twice(const double *at) { return _mm256_broadcast_pd((const __m128d *)at); }
INLINE void store(double *at, quad x) { _mm256_storeu_pd(at, x); }
INLINE quad_bits less(quad a, quad b) { return as_bits(a < b); }
INLINE quad_bits equal(quad a, quad b) { return as_bits(a == b); }
INLINE quad choose(quad_bits mask, quad a, quad b) { return _mm256_blendv_pd(b, a, from_bits(mask)); }
INLINE quad larger(quad a, quad b) { return _mm256_max_pd(a, b); }
INLINE quad smaller(quad a, quad b) { return _mm256_min_pd(a, b); }
INLINE int count_lanes(quad_bits mask) { return __builtin_popcount(_mm256_movemask_pd(from_bits(mask))); }
#else
/* By halves: whatever else is wider than the hardware compiles to scalars that go through memory. */
typedef union { quad whole; pair halves[2]; } split_quad;
#define LOW(x) ((split_quad){x}.halves[0])
#define HIGH(x) ((split_quad){x}.halves[1])
#define COMPARE(a, op, b) as_bits(join((pair)(LOW(a) op LOW(b)), (pair)(HIGH(a) op HIGH(b))))
INLINE quad join(pair low, pair high) { return (split_quad){.halves = {low, high}}.whole; }
INLINE quad quad_of(double a, double b, double c, double d) { return join((pair){a, b}, (pair){c, d}); }
INLINE quad load(const double *at) { return join(load_pair(at), load_pair(at + 2)); }
INLINE quad load_twice(const double *at) { return join(load_pair(at), load_pair(at)); }
INLINE void store(double *at, quad x) { *(pair *)at = LOW(x), *(pair *)(at + 2) = HIGH(x); }
INLINE quad_bits less(quad a, quad b) { return COMPARE(a, <, b); }
INLINE quad_bits equal(quad a, quad b) { return COMPARE(a, ==, b); }
INLINE quad choose(quad_bits mask, quad a, quad b) { return from_bits((as_bits(a) & mask) | (as_bits(b) & ~mask)); }
#ifdef __SSE2__
INLINE quad larger(quad a, quad b) { return join(_mm_max_pd(LOW(a), LOW(b)), _mm_max_pd(HIGH(a), HIGH(b))); }
INLINE quad smaller(quad a, quad b) { return join(_mm_min_pd(LOW(a), LOW(b)), _mm_min_pd(HIGH(a), HIGH(b))); }
#else
INLINE quad larger(quad a, quad b) { return choose(less(b, a), a, b); }
INLINE quad smaller(quad a, quad b) { return choose(less(a, b), a, b); }
#endif
INLINE int count_lanes(quad_bits mask) {
    pair_bits sums = (pair_bits)LOW(from_bits(mask)) + (pair_bits)HIGH(from_bits(mask));
    return (int)-(sums[0] + sums[1]);
}
#endif

INLINE quad splat(double x) { return quad_of(x, x, x, x); }
INLINE quad absolute(quad x) { return from_bits(as_bits(x) & (UINT64_MAX >> 1)); }
INLINE quad low_halves(quad a, quad b) { return join(LOW(a), LOW(b)); }
INLINE quad high_halves(quad a, quad b) { return join(HIGH(a), HIGH(b)); }
INLINE quad even_lanes(quad a, quad b) { return quad_of(a[0], b[0], a[2], b[2]); }
INLINE quad odd_lanes(quad a, quad b) { return quad_of(a[1], b[1], a[3], b[3]); }
/* A mask of the four shorts that have their top bit set. */
INLINE quad_bits top_bits(const uint16_t *at) {
#ifdef __AVX2__
    return (quad_bits)_mm256_cvtepi16_epi64(_mm_srai_epi16(_mm_loadl_epi64((const __m128i *)at), 15));
#else
    return as_bits(join(
        (pair)(pair_bits){-(uint64_t)(at[0] >> 15), -(uint64_t)(at[1] >> 15)},
        (pair)(pair_bits){-(uint64_t)(at[2] >> 15), -(uint64_t)(at[3] >> 15)}));
#endif
}

INLINE shorts splat_shorts(uint16_t x) { return (shorts){0} + x; }
INLINE shorts load_shorts(const uint16_t *at) { return *(const shorts *)at; }
INLINE void store_shorts(uint16_t *at, shorts x) { *(shorts *)at = x; }
INLINE shorts equal_shorts(shorts a, shorts b) { return (shorts)(a == b); }
INLINE shorts above_signed(shorts a, shorts b) { return (shorts)((signed_shorts)a > (signed_shorts)b); }

/* One bit for each lane of two masks. */
INLINE uint64_t mask_bits(shorts a, shorts b) {
#if defined(__AVX2__)
    return (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16((__m256i)a, (__m256i)b), 0xD8));
#elif defined(__SSE2__)
    return _mm_movemask_epi8(_mm_packs_epi16((__m128i)a, (__m128i)b));
#else
    const shorts bit = {1, 2, 4, 8, 16, 32, 64, 128};
    pair_bits both = (pair_bits)((a & bit) | (b & bit) << 8);
    return (both[0] | both[1]) * 0x0001000100010001u >> 48;
#endif
}

#endif
