#pragma once

#include "backups/rule.hpp"

// The empirical model of a vector of pairs. The cache begins with each atom's frequency.
namespace bu::BU_ISA {

BU_INLINE void cache_frequencies(const Pairs& pairs) {
    for (int atom = 0; atom < pairs.atoms(); ++atom) {
        pairs.cache[atom] = pairs.weight(atom) / pairs.total();
    }
}

BU_INLINE Floats mean_target(const Stage& stage, const Pairs& pairs) {
    Floats mean = pairs.cache[0] * pairs.target(0, stage);
    for (int atom = 1; atom < pairs.atoms(); ++atom) {
        mean += pairs.cache[atom] * pairs.target(atom, stage);
    }
    return mean;
}

struct Moments {
    Floats mean, second, third, fourth;  // all but the mean are central

    // The moments of the targets less mean + x.
    BU_INLINE Moments about(Floats x) const {
        const Floats square = x * x;
        return {-x, second + square, third - x * (3.0f * second + square),
                fourth - 4.0f * x * third + square * (6.0f * second + square)};
    }
};

// `targets` is scratch, one vector for each atom. Equal targets give exactly their value.
BU_INLINE Moments target_moments(const Stage& stage, const Pairs& pairs, Floats* targets,
                                 int atoms) {
    Floats offset{};
    targets[0] = pairs.target(0, stage);
    for (int atom = 1; atom < atoms; ++atom) {
        targets[atom] = pairs.target(atom, stage);
        offset += pairs.cache[atom] * (targets[atom] - targets[0]);
    }
    Moments moments{targets[0] + offset, Floats{}, Floats{}, Floats{}};
    for (int atom = 0; atom < atoms; ++atom) {
        const Floats deviation = targets[atom] - moments.mean;
        const Floats square = pairs.cache[atom] * deviation * deviation;
        moments.second += square;
        moments.third += square * deviation;
        moments.fourth += square * deviation * deviation;
    }
    return moments;
}

BU_INLINE Moments target_moments(const Stage& stage, const Pairs& pairs, Floats* targets) {
    return target_moments(stage, pairs, targets, pairs.atoms());
}

// The same, unrolled for the commonest sizes, whose targets then stay in registers.
// Others use the stack where they fit, since each vector's own scratch would crowd the cache.
BU_INLINE Moments unrolled_moments(const Stage& stage, const Pairs& pairs, Floats* targets) {
    constexpr int kMany = 128;
    Floats few[4], many[kMany];
    switch (pairs.atoms()) {
        case 2:
            return target_moments(stage, pairs, few, 2);
        case 3:
            return target_moments(stage, pairs, few, 3);
        case 4:
            return target_moments(stage, pairs, few, 4);
        default:
            return target_moments(stage, pairs, pairs.atoms() <= kMany ? many : targets);
    }
}

}  // namespace bu::BU_ISA
