#pragma once

#include "simd/lanes.hpp"

// Reading and writing tables at a different place in each lane.
namespace bu::BU_ISA {

BU_INLINE Floats gather(const float* table, Ints index) {
#if BU_LANES == 16
    return _mm512_mask_i32gather_ps(Floats{}, 0xffff, (__m512i)index, table, 4);
#elif BU_LANES == 8
    return _mm256_i32gather_ps(table, (__m256i)index, 4);
#else
    return Floats{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

// The same from indices in memory. With AVX2, eight loads beat the gather instruction on AMD's
// processors, and on those of Intel's whose microcode guards it.
BU_INLINE Floats gather(const float* table, const std::int32_t* index) {
#if BU_LANES == 8
    const auto four = [table](const std::int32_t* at) {
        return _mm_setr_ps(table[at[0]], table[at[1]], table[at[2]], table[at[3]]);
    };
    return _mm256_set_m128(four(index + 4), four(index));
#else
    return gather(table, load(index));
#endif
}

BU_INLINE void scatter(float* table, const std::int32_t* index, Floats value) {
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) table[index[lane]] = value[lane];
}

// An aligned table, readable for `kPadding` floats from its last entry. With AVX-512, a few
// permutations of a small table are several times faster than a gather.
struct Lookup {
    static constexpr int kPadding = 32;

    const float* table;
    int size;

    BU_INLINE Floats operator[](const std::int32_t* from) const {
#if BU_LANES == 16
        const Ints index = load(from);
        if (size <= 9 * kPadding) {
            Floats found = among(0, index);
            for (int first = kPadding; first < size; first += kPadding) {
                found = index >= first ? among(first, index) : found;
            }
            return found;
        }
#endif
        return gather(table, from);
    }

#if BU_LANES == 16
    BU_INLINE Floats among(int first, Ints index) const {
        return _mm512_permutex2var_ps(load(table + first), (__m512i)index,
                                      load(table + first + 16));
    }
#endif
};

struct Quad {
    Floats at[4];
};

// Four neighbouring floats for each lane, by one short load a lane and a transposition.
BU_INLINE Quad gather_quads(const float* table, Ints index) {
#if BU_LANES > 4
    // Through memory, since taking the lanes out of a register one by one is slower.
    alignas(64) std::int32_t at[kLanes];
    store(at, index);
    __asm__("" : "+m"(at));
    Floats rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
#if BU_LANES == 16
        rows[i] = _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(table + at[i]));
#pragma GCC unroll 4
        for (int part = 1; part < 4; ++part) {
            rows[i] = _mm512_mask_broadcast_f32x4(rows[i], static_cast<__mmask16>(0xf << 4 * part),
                                                  _mm_loadu_ps(table + at[4 * part + i]));
        }
#else
        rows[i] = _mm256_loadu2_m128(table + at[4 + i], table + at[i]);
#endif
    }
#if BU_LANES == 16
#define BU_SHUFFLE(a, b, pattern) _mm512_maskz_shuffle_ps(0xffff, a, b, pattern)
#else
#define BU_SHUFFLE _mm256_shuffle_ps
#endif
    const Floats a = BU_SHUFFLE(rows[0], rows[1], 0x44), b = BU_SHUFFLE(rows[2], rows[3], 0x44);
    const Floats c = BU_SHUFFLE(rows[0], rows[1], 0xee), d = BU_SHUFFLE(rows[2], rows[3], 0xee);
    return {{BU_SHUFFLE(a, b, 0x88), BU_SHUFFLE(a, b, 0xdd), BU_SHUFFLE(c, d, 0x88),
             BU_SHUFFLE(c, d, 0xdd)}};
#undef BU_SHUFFLE
#else
    return {{gather(table, index), gather(table + 1, index), gather(table + 2, index),
             gather(table + 3, index)}};
#endif
}

}  // namespace bu::BU_ISA
