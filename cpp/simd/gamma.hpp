#pragma once

#include "simd/random.hpp"

namespace bu::BU_ISA {

// Gamma draws with a shape for each lane, by Marsaglia and Tsang. A shape of 0 gives 0.
class Gamma {
  public:
    BU_INLINE explicit Gamma(Floats shape)
        : shape_(shape),
          d_((shape < 1.0f ? shape + 1.0f : shape) - 1.0f / 3),
          c_(1.0f / sqrt(9.0f * d_)) {}

    // A draw for the shape, or for the shape plus 1 where that is below 1. Only the `wanted`
    // lanes get one, and a lane's stream moves only by its own attempts.
    BU_INLINE Floats boosted(Stream& stream, Ints wanted = Ints{} - 1) const {
        Floats result = splat(-1);
        do {
            Stream ahead = stream;
            const Floats normal = ahead.normals().x;
            const Floats draw = attempt(normal, ahead.exponential());
            stream.follow(ahead, wanted);
            result = wanted != 0 ? draw : result;
            wanted &= result < 0.0f;
        } while (any(wanted));
        return result;
    }

    BU_INLINE Floats operator()(Stream& stream) const {
        const Floats exponential = stream.exponential();
        return boosted(stream) * shrink(exponential);
    }

    // Many draws. The first pass has no branch and leaves a hole at each rejection; the second
    // fills the holes from one spare draw a lane, so few vectors are drawn for a single lane.
    void fill(Key key, Ints names, int count, Floats* draws) const {
        Stream stream(key, names);
        for (int i = 0; i + 1 < count; i += 2) {
            const Point normals = stream.normals();
            draws[i] = normals.x;
            draws[i + 1] = normals.y;
        }
        if (count % 2 != 0) draws[count - 1] = stream.normals().x;
        for (int i = 0; i < count; ++i) draws[i] = attempt(draws[i], stream.exponential());

        Stream spares(key / Purpose::spares, names);
        Floats spare = splat(-1);
        for (int i = 0; i < count; ++i) {
            const Ints holes = draws[i] < 0.0f, used = spare < 0.0f;
            if (any(holes & used)) spare = max(spare, boosted(spares, used));
            draws[i] = holes != 0 ? spare : draws[i];
            spare = holes != 0 ? splat(-1) : spare;
        }

        if (any((shape_ < 1.0f) & (shape_ > 0.0f))) {
            for (int i = 0; i < count; ++i) draws[i] *= shrink(stream.exponential());
        } else if (any(shape_ == 0.0f)) {
            for (int i = 0; i < count; ++i) draws[i] = shape_ > 0.0f ? draws[i] : Floats{};
        }
    }

  private:
    // d (1 + t)^3 if accepted, else -1. The textbook test cancels at large shapes; it equals
    // log u < 3 d R(t), where R is what log(1 + t) leaves after its third Taylor term.
    BU_INLINE Floats attempt(Floats normal, Floats exponential) const {
        const Floats t = c_ * normal, t2 = t * t, base = 1.0f + t;
        const Floats near = t2 * t2 * (-0.25f + t * (0.2f + t * (-1.0f / 6)));
        const Floats far = log(max(base, splat(1e-30f))) - t + t2 * (0.5f - t * (1.0f / 3));
        const Floats remainder = t2 < 0.01f ? near : far;
        return -3.0f * d_ * remainder <= exponential ? d_ * base * (base * base) : splat(-1);
    }

    // Gamma(a) = Gamma(a + 1) U^(1 / a).
    BU_INLINE Floats shrink(Floats exponential) const {
        const Floats power = exp(exponential * (-1.0f / max(shape_, splat(1e-30f))));
        return shape_ < 1.0f ? (shape_ > 0.0f ? power : Floats{}) : splat(1);
    }

    Floats shape_, d_, c_;
};

// Draws that all have one shape. Shape 1, the usual prior count, needs no rejection.
inline void fill_gamma(float shape, Key key, Ints names, int count, Floats* draws) {
    if (shape != 1) return Gamma(splat(shape)).fill(key, names, count, draws);
    Stream stream(key, names);
    for (int i = 0; i < count; ++i) draws[i] = stream.exponential();
}

}  // namespace bu::BU_ISA
