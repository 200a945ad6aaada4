#pragma once

#include "backups/rule.hpp"
#include "backups/weight_table.hpp"
#include "simd/gamma.hpp"

namespace bu::BU_ISA {

// Bayes-UCBVI's weights: fresh Gamma draws for each plan, a row for the pseudo-outcome and then
// one for each atom.
struct FreshWeights {
    FreshWeights(const Task&, Key, int samples) : samples(samples) {}

    void draw(const Stage& stage, const Cells& cells, float prior_count, Floats* weights) const {
        fill_gamma(prior_count, stage.key / 0, cells.names(), samples, weights);
        for (int atom = 0; atom < cells.atoms(); ++atom) {
            weights += samples;
            Gamma(cells.count(atom)).fill(stage.key / (atom + 1), cells.names(), samples, weights);
            if (samples > 4096) stage.request->team.poll();
        }
    }

    int samples;
};

// Q is the sample quantile, over draws of the Dirichlet weights, of the weighted mean target.
template <class Weights>
class SampleQuantile : public Rule {
  public:
    SampleQuantile(const Task& task, const Recipe& recipe, Key key)
        : schedule_(task, recipe),
          samples_(static_cast<int>(recipe["samples"])),
          weights_(task, key, samples_) {
        pseudo_reward = recipe.find("pseudo_reward");
        for (int level = 0; level < Schedule::kLevels; ++level) {
            // The ceil(quantile * samples)-th smallest, counted from the top.
            const double above = Schedule::tail_at(schedule_.first_tail, level) * samples_;
            ranks_[level] = std::min(static_cast<int>(above + 1e-9) + 1, samples_);
        }
    }

    BU_INLINE Floats operator()(const Stage& stage, const Cells& cells) const {
        const Floats first = cells.target(0, stage);
        if (cells.atoms() == 1) {  // the order of the draws depends only on the target's sign
            return first + abs(first) * (first < 0.0f ? cells.notes[kRise] : cells.notes[kFall]);
        }
        const WeightTable weights = table(cells);
        weights.gap(0) = -first;  // the pseudo-outcome's target is 0
        for (int atom = 1; atom < cells.atoms(); ++atom) {
            weights.gap(atom) = cells.target(atom, stage) - first;
        }
        return first + weights.quantile(selection(cells));
    }

    void begin_layer(const Stage& stage) {
        schedule_.begin_layer(stage.request->counts, stage.layer);
    }

    std::size_t notes(int atoms) const { return kTable + WeightTable::size(atoms, samples_); }
    std::size_t scratch(int atoms) const { return wide(atoms + 1) * wide(samples_); }

    void prepare(const Stage& stage, const Cells& cells) {
        Ints ranks{};
        for (int i = 0; i < kLanes; ++i) ranks[i] = ranks_[cells.level(i, schedule_)];
        cells.notes[kRanks] = (Floats)ranks;

        const WeightTable weights = table(cells);
        weights_.draw(stage, cells, static_cast<float>(schedule_.prior_count), cells.scratch);
        weights.fill(cells.scratch);
        if (cells.atoms() > 1) return;
        weights.gap(0) = splat(1);
        cells.notes[kRise] = weights.quantile(selection(cells));
        weights.gap(0) = splat(-1);
        cells.notes[kFall] = weights.quantile(selection(cells));
    }

  private:
    enum { kRanks, kRise, kFall, kTable };  // the notes

    BU_INLINE WeightTable table(const Cells& cells) const {
        return {cells.notes + kTable, cells.atoms(), samples_};
    }
    BU_INLINE Selection selection(const Cells& cells) const {
        return {samples_, (Ints)cells.notes[kRanks], ranks_[0]};
    }

    Schedule schedule_;
    int samples_;
    int ranks_[Schedule::kLevels];
    Weights weights_;
};

}  // namespace bu::BU_ISA
