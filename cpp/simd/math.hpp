#pragma once

#include "simd/lanes.hpp"

namespace bu::BU_ISA {

// For positive normal x, to about 1e-7: x = m 2^e, and log m = 2 atanh((m - 1) / (m + 1)).
BU_INLINE Floats log(Floats x) {
    constexpr std::int32_t kRootHalf = 0x3f3504f3;
    const Ints shifted = (Ints)x - kRootHalf;
    const Floats mantissa = (Floats)((shifted & 0x007fffff) + kRootHalf);
    const Floats s = (mantissa - 1.0f) / (mantissa + 1.0f), s2 = s * s;
    const Floats series = s * (2.0f + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7))));
    return to_floats(shifted >> 23) * 0.69314718f + series;
}

// For x <= 0, to a relative 1e-6 or so. It is 0 where the result would be subnormal.
BU_INLINE Floats exp(Floats x) {
    const Floats twos = max(x * 1.44269504f, splat(-127.0f)), rounded = twos + kRounder;
    const Floats r = (twos - (rounded - kRounder)) * 0.69314718f;
    const Floats high_terms = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    const Floats series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * high_terms)));
    return series * (Floats)(((Bits)rounded + 127u) << 23);
}

struct Point {
    Floats x, y;
};

// The point of the unit circle at twice `half_angle`, which is at most pi / 4 in size.
BU_INLINE Point on_circle(Floats half_angle) {
    const Floats a = half_angle, a2 = a * a;
    const Floats sine = a * (1.0f + a2 * (-1.0f / 6 + a2 * (1.0f / 120 + a2 * (-1.0f / 5040))));
    const Floats twice_cosine = 2.0f + a2 * (-1.0f + a2 * (1.0f / 12 + a2 * (-0.98900f / 360)));
    return {1.0f - (sine + sine) * sine, sine * twice_cosine};
}

}  // namespace bu::BU_ISA
