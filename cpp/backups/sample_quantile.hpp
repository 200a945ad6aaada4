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

    BU_INLINE Floats operator()(const Stage& stage, const Cells& cells) const {
        const Floats first = cells.target(0, stage);
        const Floats lead =
            first + stage.drop(cells.cache[kRewardDrop]);  // over the pseudo-outcome
        if (cells.atoms() == 1) {  // the order of the draws depends only on its sign
            return first + abs(lead) * (lead < 0.0f ? cells.cache[kRise] : cells.cache[kFall]);
        }
        const WeightTable weights = table(cells);
        weights.gap(0) = -lead;
        for (int atom = 1; atom < cells.atoms(); ++atom) {
            weights.gap(atom) = cells.target(atom, stage) - first;
        }
        return first + weights.quantile(selection(cells));
    }

    void begin_layer(const Stage& stage) {
        schedule_.begin_layer(stage.request->packed, stage.layer, stage.hope->follows_data());
    }

    std::size_t cache_size(int atoms) const { return kTable + WeightTable::size(atoms, samples_); }
    std::size_t scratch(int atoms) const { return as_size(atoms + 1) * as_size(samples_); }

    BU_OUTLINE void prepare(const Stage& stage, const Cells& cells) {
        Ints ranks{};
        for (int i = 0; i < kLanes; ++i) {
            const int level = cells.level(i, schedule_);
            ranks[i] = ranks_[level];
            cells.cache[kRewardDrop][i] = cells.reward_drop(i, level, *stage.hope);
        }
        cells.cache[kRanks] = (Floats)ranks;

        const WeightTable weights = table(cells);
        const float prior_count = static_cast<float>(schedule_.prior_count);
        if (incremental_) {
            incremental_->draw(stage, cells, prior_count, cells.scratch);
        } else {
            draw_fresh_weights(stage, cells, prior_count, samples_, cells.scratch);
        }
        weights.fill(cells.scratch);
        if (cells.atoms() > 1) return;
        weights.gap(0) = splat(1);
        cells.cache[kRise] = weights.quantile(selection(cells));
        weights.gap(0) = splat(-1);
        cells.cache[kFall] = weights.quantile(selection(cells));
    }

  private:
    enum { kRanks, kRise, kFall, kRewardDrop, kTable };  // the cache

    BU_INLINE WeightTable table(const Cells& cells) const {
        return {cells.cache + kTable, cells.atoms(), samples_};
    }
    BU_INLINE Selection selection(const Cells& cells) const {
        return {samples_, (Ints)cells.cache[kRanks], ranks_[0]};
    }

    Schedule schedule_;
    int samples_;
    int ranks_[Schedule::kLevels];
    std::unique_ptr<IncrementalWeights> incremental_;
};

}  // namespace bu::BU_ISA
