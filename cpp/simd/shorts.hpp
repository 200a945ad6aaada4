#pragma once

#include "simd/lanes.hpp"

// Two 16-bit integers in each lane, so that one instruction serves two posterior draws.
namespace bu::BU_ISA {

typedef std::int16_t Shorts __attribute__((vector_size(4 * kLanes), may_alias));
typedef std::uint16_t UnsignedShorts __attribute__((vector_size(4 * kLanes), may_alias));

BU_INLINE Shorts pair_of(Bits low, Bits high) { return (Shorts)((low & 0xffffu) | (high << 16)); }
BU_INLINE Ints high_halves(Shorts x) { return (Ints)x >> 16; }
BU_INLINE Shorts swap_halves(Shorts x) { return pair_of((Bits)x >> 16, (Bits)x); }
BU_INLINE Shorts lowest_shorts() { return (Shorts)(Bits{} + 0x80008000u); }

BU_INLINE Shorts round_to_shorts(Floats low, Floats high) {
    return pair_of((Bits)(low + kRounder), (Bits)(high + kRounder));
}

BU_INLINE Shorts wrapping_sum(Shorts a, Shorts b) {
    return (Shorts)((UnsignedShorts)a + (UnsignedShorts)b);
}

// a * b / 2^15, with halves rounded up.
BU_INLINE Shorts fixed_product(Shorts a, Shorts b) {
#if BU_LANES == 16
    return (Shorts)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b);
#elif BU_LANES == 8
    return (Shorts)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
#elif defined(BU_X86)
    const auto high = (UnsignedShorts)_mm_mulhi_epi16((__m128i)a, (__m128i)b);
    return (Shorts)(high + high + (((((UnsignedShorts)a * (UnsignedShorts)b) >> 14) + 1) >> 1));
#elif defined(__ARM_NEON)
    return (Shorts)vqrdmulhq_s16((int16x8_t)a, (int16x8_t)b);
#else
    const Ints low = high_halves(swap_halves(a)) * high_halves(swap_halves(b));
    const Ints high = high_halves(a) * high_halves(b);
    return pair_of((Bits)((low + 0x4000) >> 15), (Bits)((high + 0x4000) >> 15));
#endif
}

// With AVX-512 the lesser is found by one three-way XOR, which runs on execution units that
// comparisons leave idle.
BU_INLINE void order(Shorts a, Shorts b, Shorts& greater, Shorts& lesser) {
    greater = a > b ? a : b;
#if BU_LANES == 16
    lesser = (Shorts)_mm512_ternarylogic_epi32((__m512i)a, (__m512i)b, (__m512i)greater, 0x96);
#else
    lesser = a < b ? a : b;
#endif
}

}  // namespace bu::BU_ISA
