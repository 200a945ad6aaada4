#pragma once

#include "simd/gamma.hpp"
#include "simd/select.hpp"

namespace bu::BU_ISA {

// Copies between a vector and up to `room` 32-bit numbers at any address.
BU_INLINE void copy_lanes(void* to, const void* from, int room) {
    if (room >= kLanes) {
        std::memcpy(to, from, sizeof(Floats));
    } else {
        std::memcpy(to, from, as_size(room) * sizeof(float));
    }
}

inline void gamma_draws(const float* shapes, int size, int samples, Key key, float* draws) {
    constexpr int kBatch = 64;
    Floats batch[kBatch];
    for (int first = 0; first < samples; first += kBatch) {
        const int count = std::min(kBatch, samples - first);
        for (int column = 0; column < size; column += kLanes) {
            Floats shape = splat(1);
            copy_lanes(&shape, shapes + column, size - column);
            Gamma(shape).fill(key / first, lane_numbers() + column, count, batch);
            for (int i = 0; i < count; ++i) {
                copy_lanes(draws + as_size(first + i) * as_size(size) + column, &batch[i],
                           size - column);
            }
        }
    }
}

struct Columns {
    const std::int32_t* draws;
    int size, samples, room;

    BU_INLINE Bits row(int sample) const {
        Bits values{};
        copy_lanes(&values, draws + as_size(std::min(sample, samples - 1)) * as_size(size), room);
        return values;
    }

    BU_INLINE Run<kGroup> operator()(int first) const {
        Run<kGroup> run{};
#pragma GCC unroll 8
        for (int i = 0; i < kGroup; ++i)
            run.at[i] = pair_of(row(2 * (first + i)), row(2 * (first + i) + 1));
        return run;
    }
};

inline void select_largest(const std::int32_t* draws, int size, int samples, int rank,
                           std::int32_t* chosen) {
    const Selection select(samples, Ints{} + rank, rank);
    for (int column = 0; column < size; column += kLanes) {
        const Ints result = select(Columns{draws + column, size, samples, size - column});
        copy_lanes(chosen + column, &result, size - column);
    }
}

}  // namespace bu::BU_ISA
