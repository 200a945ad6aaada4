#pragma once

#include "simd/random.hpp"

namespace bu::BU_ISA {

// Gamma draws with a shape for each lane, by Marsaglia and Tsang. A shape of 0 gives 0.
class Gamma {
  public:
    BU_INLINE explicit Gamma(Floats shape)
        : shape_(shape),
          d_((shape < 1.0f ? (shape > 0.0f ? shape + 1.0f : splat(kNeverRejected)) : shape) -
             1.0f / 3),
          c_(1.0f / sqrt(9.0f * d_)) {}

    // A draw for the shape, or for the shape plus 1 where that is below 1. Only the `wanted`
    // lanes get one, and a lane's stream moves only by its own attempts.
    BU_INLINE Floats boosted(Stream& stream, Ints wanted = Ints{} - 1) const {
        Floats result = splat(-1);
        do {
            Stream ahead = stream;
            const Floats normal = ahead.normals().x;
            const Floats draw = attempt(c_ * normal, ahead.exponential());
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

    // Many draws, which depend on the key and on each lane's own name and shape only.
    BU_OUTLINE void fill(Key key, Ints names, int count, Floats* draws) const {
        Stream stream(key, names);
        for (int first = 0; first < count; first += kBatch) {
            Batch batch;
            const int size = std::min(kBatch, count - first);
            propose(stream, size, draws + first, batch);
            if (batch.with_doubts != 0)
                settle(key / Purpose::spares / first, names, draws + first, batch);
        }
        if (any((shape_ < 1.0f) & (shape_ > 0.0f))) {
            for (int i = 0; i < count; ++i) draws[i] *= shrink(stream.exponential());
        } else if (any(shape_ == 0.0f)) {
            for (int i = 0; i < count; ++i) draws[i] = shape_ > 0.0f ? draws[i] : Floats{};
        }
    }

  private:
    static constexpr int kBatch = 64;
    static constexpr float kNeverRejected = 1e12f;  // a stand-in for shape 0

    struct Batch {
        Floats t[kBatch], uniform[kBatch];
        unsigned doubtful[kBatch];      // a bit for each lane
        std::uint64_t with_doubts = 0;  // a bit for each draw
    };

    // Takes every proposal, with no branch and no logarithm in the test. Since -R(t) is at most
    // t^4 / (4 min(1, 1 + t)), only those with u below 3 d times that can be rejected.
    BU_INLINE void propose(Stream& stream, int size, Floats* draws, Batch& batch) const {
        const Floats c = c_, d = d_, bound = 0.75f * d_;
        for (int pair = 0; pair < size; pair += 2) {
            const Point normals = stream.normals();
            batch.t[pair] = c * normals.x;
            batch.t[pair + 1] = c * normals.y;
        }
        std::uint64_t with_doubts = 0;
        for (int i = 0; i < size; ++i) {
            const Floats t = batch.t[i], t2 = t * t, base = 1.0f + t;
            const Floats u = batch.uniform[i] = stream.uniform();
            draws[i] = d * base * (base * base);
            batch.doubtful[i] = lanes_below(u * min(base, splat(1)), bound * t2 * t2);
            with_doubts |= std::uint64_t{batch.doubtful[i] != 0} << i;
        }
        batch.with_doubts = with_doubts;
    }

    // Packs the doubtful proposals, a few in a hundred, into vectors of their own. Each gets the
    // full test and, if it fails, a new draw from a stream named for its lane and its place.
    void settle(Key key, Ints names, Floats* draws, Batch& batch) const {
        std::uint16_t places[(kBatch + 1) * kLanes];  // 16 * draw + lane
        int doubts = 0;
        for (std::uint64_t left = batch.with_doubts; left != 0;) {  // one loop: one branch to miss
            const int draw = __builtin_ctzll(left);
            unsigned& lanes = batch.doubtful[draw];
            places[doubts++] = static_cast<std::uint16_t>(16 * draw + __builtin_ctz(lanes));
            lanes &= lanes - 1;
            left &= left - (lanes == 0);
        }
        for (int done = 0; done < doubts; done += kLanes) {
            const int lanes = std::min(kLanes, doubts - done);
            alignas(64) float shape[kLanes], t[kLanes], uniform[kLanes], result[kLanes];
            alignas(64) std::int32_t name[kLanes], place[kLanes];
            for (int i = 0; i < kLanes; ++i) {
                const int at = places[done + std::min(i, lanes - 1)], lane = at % 16;
                place[i] = at / 16;
                name[i] = names[lane];
                shape[i] = shape_[lane];
                t[i] = batch.t[at / 16][lane];
                uniform[i] = batch.uniform[at / 16][lane];
            }
            const Gamma gamma(load(shape));
            const Floats kept =
                gamma.attempt(load(t), -log(max(1.0f - load(uniform), splat(1e-30f))));
            Stream stream(key, load(name), load(place));
            store(result, max(kept, gamma.boosted(stream, kept < 0.0f)));
            for (int i = 0; i < lanes; ++i) draws[place[i]][places[done + i] % 16] = result[i];
        }
    }

    // d (1 + t)^3 if accepted, else -1. The textbook test cancels at large shapes; it equals
    // log u < 3 d R(t), where R is what log(1 + t) leaves after its third Taylor term.
    BU_INLINE Floats attempt(Floats t, Floats exponential) const {
        const Floats t2 = t * t, base = 1.0f + t;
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
BU_OUTLINE void fill_gamma(float shape, Key key, Ints names, int count, Floats* draws) {
    if (shape != 1) return Gamma(splat(shape)).fill(key, names, count, draws);
    Stream stream(key, names);
    for (int i = 0; i < count; ++i) draws[i] = stream.exponential();
}

}  // namespace bu::BU_ISA
