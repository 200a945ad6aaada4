#pragma once

#include "backups/ucbvi.hpp"
#include "simd/random.hpp"

namespace bu::BU_ISA {

// RLSVI: Q is the empirical mean target plus Gaussian noise, fresh at each step, whose deviation
// is the practical bonus. An untried pair's mean is the lowest return.
struct Rlsvi : EmpiricalRule {
    Rlsvi(const Task&, const Recipe&, Key) {}

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        return mean_target(stage, pairs) +
               practical_bonus(stage, pairs) * noise(stage, pairs.names());
    }

    BU_INLINE Floats untried(const Stage& stage, Ints names, const Floats*) const {
        return stage.span * (noise(stage, names) - 1.0f);
    }

    static BU_INLINE Floats noise(const Stage& stage, Ints names) {
        return Stream(stage.key / Purpose::noise / stage.step, names).normals().x;
    }
};

}  // namespace bu::BU_ISA
