#pragma once

#include "backups/ucbvi.hpp"

namespace bu::BU_ISA {

// EQO: Q is the empirical mean target plus c / n. Before episode k, c is the first step's range of
// returns times the greater of `scale` and `growth` sqrt(k / S A).
class Eqo : public EmpiricalRule {
  public:
    static constexpr bool kIgnoresStep = true;

    Eqo(const Task& task, const Recipe& recipe, Key) : task_(task), settings_(recipe.eqo) {}

    void begin_plan(const PlanRequest& request) {
        const double episodes_a_pair =
            static_cast<double>(request.episodes + 1) / static_cast<double>(task_.pairs());
        const double share =
            std::max(settings_.scale, settings_.growth * std::sqrt(episodes_a_pair));
        first_bonus_ = static_cast<float>(share * task_.bounds(0).span / task_.scale);
    }

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        return mean_target(stage, pairs) + first_bonus_ * per_visit(pairs);
    }

  private:
    const Task& task_;
    Recipe::Eqo settings_;
    float first_bonus_ = 0;
};

}  // namespace bu::BU_ISA
