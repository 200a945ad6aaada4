#pragma once

#include "backups/moments.hpp"

// UCBVI: Q is the empirical mean target plus a bonus. An untried pair is worth the bound.
namespace bu::BU_ISA {

// What the rules built on the empirical model share: frequencies, then 1 / n and its root.
struct EmpiricalRule : Rule {
    std::size_t cache_size(int atoms) const { return as_size(atoms) + 2; }

    BU_INLINE void prepare(const Stage&, const Pairs& pairs) const {
        cache_frequencies(pairs);
        pairs.cache[pairs.atoms()] = 1.0f / pairs.total();
        pairs.cache[pairs.atoms() + 1] = sqrt(per_visit(pairs));
    }

    BU_INLINE Floats untried(const Stage&, Ints, const Floats*) const { return splat(kInfinity); }

    static BU_INLINE Floats per_visit(const Pairs& pairs) { return pairs.cache[pairs.atoms()]; }
    static BU_INLINE Floats per_root(const Pairs& pairs) { return pairs.cache[pairs.atoms() + 1]; }

    static BU_INLINE Floats practical_bonus(const Stage& stage, const Pairs& pairs) {
        return min(stage.width * per_root(pairs) + stage.span * per_visit(pairs),
                   splat(stage.span));
    }
};

struct PracticalUcbvi : EmpiricalRule {
    static constexpr bool kIgnoresStep = true;

    PracticalUcbvi(const Task&, const Recipe&, Key) {}

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        return mean_target(stage, pairs) + practical_bonus(stage, pairs);
    }
};

// Azar et al.'s H, and L = log(5 S A H T / delta). Without a T, it is the episode about to begin.
class ConfidenceRule : public EmpiricalRule {
  public:
    ConfidenceRule(const Task& task, const Recipe& recipe, Key)
        : task_(task),
          range_(task.objective.infinite ? 1
                                         : static_cast<float>(task.bounds(0).span / task.scale)),
          delta_(recipe.confidence.delta),
          episodes_(recipe.confidence.episodes) {}

    void begin_plan(const PlanRequest& request) {
        const std::int64_t so_far = task_.objective.infinite ? request.steps : request.episodes;
        const double episodes = episodes_.value_or(static_cast<double>(so_far + 1));
        const double events = 5 * static_cast<double>(task_.pairs()) * task_.horizon * episodes;
        log_ = static_cast<float>(std::log(events) - std::log(delta_));
    }

  protected:
    const Task& task_;
    float range_, log_ = 0;

  private:
    double delta_;
    std::optional<double> episodes_;
};

struct HoeffdingUcbvi : ConfidenceRule {
    using ConfidenceRule::ConfidenceRule;

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        return mean_target(stage, pairs) + 7 * range_ * log_ * per_root(pairs);
    }
};

class BernsteinUcbvi : public ConfidenceRule {
  public:
    using ConfidenceRule::ConfidenceRule;

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        const Moments target = target_moments(stage, pairs, pairs.cache + pairs.atoms() + 3);
        const Floats correction = pairs.cache[pairs.atoms() + 2];
        return target.mean + sqrt(8 * log_ * target.second) * per_root(pairs) +
               14.0f / 3 * range_ * log_ * per_visit(pairs) + correction;
    }

    std::size_t cache_size(int atoms) const { return 2 * as_size(atoms) + 3; }

    // For each next state y, min(100^2 H S^2 A L^2 / N(y), 1); after termination, 0.
    void begin_layer(const Stage& stage) {
        unseen_state_share_.assign(as_size(task_.tiling.end_slot() + 1), 1.0f);
        unseen_state_share_.back() = 0;
        if (task_.stage_dependent && stage.step + 1 == task_.horizon) return;
        const double enough =
            1e4 * task_.horizon * task_.states * static_cast<double>(task_.pairs()) * log_ * log_;
        for (int number = 0; number < task_.tiling.tiles; ++number) {
            const PackedTile& tile =
                stage.request->packed.tile(task_.layer(stage.step + 1), number);
            for (std::size_t i = 0; i < tile.state_visits.size(); ++i) {
                const double visits = std::max(tile.state_visits[i], enough);
                unseen_state_share_[as_size(tile.first_state) + i] =
                    static_cast<float>(enough / visits);
            }
        }
    }

    BU_INLINE void prepare(const Stage& stage, const Pairs& pairs) const {
        EmpiricalRule::prepare(stage, pairs);
        Floats width{};
        for (int atom = 0; atom < pairs.atoms(); ++atom) {
            width += pairs.cache[atom] * gather(unseen_state_share_.data(), pairs.next(atom));
        }
        pairs.cache[pairs.atoms() + 2] = range_ * sqrt(8.0f * width) * per_root(pairs);
    }

  private:
    std::vector<float> unseen_state_share_;
};

}  // namespace bu::BU_ISA
