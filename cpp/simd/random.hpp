#pragma once

#include "simd/math.hpp"
#include "support/key.hpp"

namespace bu::BU_ISA {

// The permutation of support/key.hpp, in each lane.
BU_INLINE Bits scramble(Bits x) {
    x = (x ^ (x >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

// One xoshiro128+ generator in each lane. A lane's draws depend only on the key and on its own
// name and part.
class Stream {
  public:
    BU_INLINE Stream(Key key, Ints names, Ints parts = Ints{}) {
        const Key second = key / 0;
        const Bits name = scramble((Bits)names ^ second.high());
        a_ = scramble(name + key.low());
        b_ = scramble(name + key.high() + (Bits)parts * 0x9e3779b9u);
        c_ = scramble(b_ + second.low());
        d_ = scramble((a_ ^ c_) + second.high()) | 1u;
    }

    BU_INLINE Bits bits() {
        const Bits result = a_ + d_, shifted = b_ << 9;
        c_ ^= a_;
        d_ ^= b_;
        b_ ^= c_;
        a_ ^= d_;
        c_ ^= shifted;
        d_ = (d_ << 11) | (d_ >> 21);
        return result;
    }

    // In (0, 1], with steps of 2^-31 near 0.
    BU_INLINE Floats uniform() { return (to_floats((Ints)(bits() >> 1)) + 0.5f) * 0x1p-31f; }

    BU_INLINE Floats exponential() { return -log(uniform()); }

    // Two independent normal draws, by Box and Muller: half a circle, and a random sign.
    BU_INLINE Point normals() {
        const Floats radius = sqrt(-2.0f * log(uniform()));
        const Bits turn = bits();
        const Point unit = on_circle(to_floats((Ints)(turn << 1)) * (0.78539816f * 0x1p-31f));
        const Floats signed_radius = with_sign_of((Floats)turn, radius);
        return {signed_radius * unit.x, signed_radius * unit.y};
    }

    // Takes the state of `other` in the chosen lanes.
    BU_INLINE void follow(const Stream& other, Ints chosen) {
        a_ = chosen != 0 ? other.a_ : a_;
        b_ = chosen != 0 ? other.b_ : b_;
        c_ = chosen != 0 ? other.c_ : c_;
        d_ = chosen != 0 ? other.d_ : d_;
    }

  private:
    Bits a_, b_, c_, d_;
};

}  // namespace bu::BU_ISA
