#pragma once

#include "backups/ucbvi.hpp"
#include "engine/greedy.hpp"
#include "simd/math.hpp"
#include "simd/random.hpp"

namespace bu::BU_ISA {

// K-learning: K is the empirical mean target plus variance / (2 tau n), a state's value is the soft
// maximum of K at the temperature tau, and its action is drawn from the Boltzmann law. An episode
// meets each step once, so drawing every action when the plan is made changes nothing.
class KLearning : public EmpiricalRule {
  public:
    static constexpr bool kSoft = true;

    KLearning(const Task& task, const Recipe& recipe, Key)
        : task_(task), settings_(recipe.k_learning) {}

    void begin_plan(const PlanRequest& request) {
        const auto episode = static_cast<double>(request.episodes + 1);
        const double pairs = static_cast<double>(task_.pairs()) * task_.layers();
        const double entropy = task_.horizon * std::log(std::max(task_.actions, 2));
        const double square = variance(task_.bounds(0).span) * pairs * (1 + std::log(episode)) /
                              (4 * episode * entropy);
        temperature_ =
            static_cast<float>(std::max(settings_.temperature * std::sqrt(square), 1e-30));
    }

    void begin_step(const StepBounds& bounds, const float* next) {
        first_bonus_ = static_cast<float>(variance(bounds.next_upper - bounds.next_lower) /
                                          (2 * temperature_));
        // Bonuses and entropy can lift the values past U, and an untried pair must keep up.
        untried_ = std::max(greatest(next, task_.states), 0.0f) + first_bonus_;
    }

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        return mean_target(stage, pairs) + first_bonus_ * min(per_visit(pairs), splat(1));
    }

    BU_INLINE Floats untried(const Stage&, Ints, const Floats*) const { return splat(untried_); }

    void choose(const float* q, int first, int size, TieBreaker ties, float* values,
                std::int32_t* policy) const {
        const int stride = task_.tiling.stride, actions = task_.actions;
        const float coldness = 1 / temperature_;
        for (int state = first; state < first + size; state += kLanes, q += kLanes) {
            Floats best = load(q), total{};
            for (int a = 1; a < actions; ++a) best = max(load(q + a * stride), best);
            const auto weight = [&](int a) {
                return exp((load(q + a * stride) - best) * coldness);
            };
            for (int a = 0; a < actions; ++a) total += weight(a);

            const Bits draw = scramble((Bits)(lane_numbers() + state) + ties.salt);
            Floats left = to_floats((Ints)(draw >> 8)) * 0x1p-24f * total;
            Ints chosen{};
            for (int a = 0; a < actions; ++a) {
                const Floats share = weight(a);
                chosen = ((left >= 0.0f) & (share > 0.0f)) ? Ints{} + a : chosen;
                left -= share;
            }
            store(values + state, best + temperature_ * log(total));
            std::memcpy(policy + state, &chosen, sizeof chosen);  // it may be unaligned
        }
    }

  private:
    // Of a reward, which is sub-Gaussian in half of its range, plus a next value in this range.
    double variance(double span) const {
        const double noise = task_.knows_rewards() ? 0 : (task_.reward.high - task_.reward.low) / 2;
        const double unit = settings_.scale / task_.scale;
        return (unit * noise) * (unit * noise) + (unit * span) * (unit * span);
    }

    const Task& task_;
    Recipe::KLearning settings_;
    float temperature_ = 1, first_bonus_ = 0, untried_ = 0;
};

}  // namespace bu::BU_ISA
