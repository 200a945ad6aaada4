#pragma once

#include "backups/rule.hpp"
#include "backups/weight_table.hpp"
#include "backups/weights.hpp"

namespace bu::BU_ISA {

// Q is the sample quantile, over draws of the Dirichlet weights, of the weighted mean target.
class SampleQuantile : public Rule {
  public:
    static constexpr bool kIgnoresStep = true;

    SampleQuantile(const Task& task, const Recipe& recipe, Key key)
        : schedule_(task, recipe.quantile), samples_(recipe.quantile.samples) {
        pseudo_reward = recipe.quantile.pseudo_reward;
        if (recipe.backup == Recipe::Backup::incremental) {
            incremental_.reset(new IncrementalWeights(task, key, samples_));
        }
        for (int level = 0; level < Schedule::kLevels; ++level) {
            // The ceil(quantile * samples)-th smallest, counted from the top.
            const double above = Schedule::tail_at(schedule_.first_tail, level) * samples_;
            ranks_[level] = std::min(static_cast<int>(above + 1e-9) + 1, samples_);
        }
    }

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        const Floats first = pairs.target(0, stage);
        const Floats lead =
            first + stage.drop(pairs.cache[kRewardDrop]);  // over the pseudo-outcome
        if (pairs.atoms() == 1) {  // the order of the draws depends only on its sign
            return first + abs(lead) * (lead < 0.0f ? pairs.cache[kRise] : pairs.cache[kFall]);
        }
        const WeightTable weights = table(pairs);
        weights.gap(0) = -lead;
        for (int atom = 1; atom < pairs.atoms(); ++atom) {
            weights.gap(atom) = pairs.target(atom, stage) - first;
        }
        return first + weights.quantile(selection(pairs));
    }

    void begin_layer(const Stage& stage) {
        schedule_.begin_layer(stage.request->packed, stage.layer, stage.prior->kind());
    }

    std::size_t cache_size(int atoms) const { return kTable + WeightTable::size(atoms, samples_); }
    std::size_t scratch(int atoms) const { return as_size(atoms + 1) * as_size(samples_); }

    BU_OUTLINE void prepare(const Stage& stage, const Pairs& pairs) {
        Ints ranks{};
        Floats counts{};
        for (int i = 0; i < kLanes; ++i) {
            const int level = pairs.level(i, schedule_);
            ranks[i] = ranks_[level];
            counts[i] = static_cast<float>(schedule_.count(level));
            pairs.cache[kRewardDrop][i] = pairs.reward_drop(i, level, *stage.prior);
        }
        pairs.cache[kRanks] = (Floats)ranks;

        const WeightTable weights = table(pairs);
        const float prior_count = static_cast<float>(schedule_.prior_count);
        if (incremental_) {
            incremental_->draw(stage, pairs, prior_count, pairs.scratch);
        } else {
            draw_fresh_weights(stage, pairs, prior_count, samples_, pairs.scratch);
        }
        if (schedule_.count_rises()) {
            Gamma(counts).fill(stage.key / 0, pairs.names(), samples_, pairs.scratch);
        }
        weights.fill(pairs.scratch);
        if (pairs.atoms() > 1) return;
        weights.gap(0) = splat(1);
        pairs.cache[kRise] = weights.quantile(selection(pairs));
        weights.gap(0) = splat(-1);
        pairs.cache[kFall] = weights.quantile(selection(pairs));
    }

  private:
    enum { kRanks, kRise, kFall, kRewardDrop, kTable };  // the cache

    BU_INLINE WeightTable table(const Pairs& pairs) const {
        return {pairs.cache + kTable, pairs.atoms(), samples_};
    }
    BU_INLINE Selection selection(const Pairs& pairs) const {
        return {samples_, (Ints)pairs.cache[kRanks], ranks_[0]};
    }

    Schedule schedule_;
    int samples_;
    int ranks_[Schedule::kLevels];
    std::unique_ptr<IncrementalWeights> incremental_;
};

}  // namespace bu::BU_ISA
