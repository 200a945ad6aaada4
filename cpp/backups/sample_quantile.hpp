#pragma once

#include "backups/rule.hpp"
#include "simd/gamma.hpp"
#include "simd/select.hpp"

namespace bu::BU_ISA {

// Bayes-UCBVI's weights: fresh Gamma draws for each plan. The last atom is the pseudo-outcome.
struct FreshWeights {
    FreshWeights(const Task&, Key, int samples) : samples(samples) {}

    void draw(const Stage& stage, const Cells& cells, float prior_count, Floats* weights,
              int stride) {
        for (int atom = 0; atom < cells.atoms(); ++atom, weights += stride) {
            Gamma(cells.count(atom)).fill(stage.key / (atom + 1), cells.names(), samples, weights);
            if (samples > 4096) stage.request->team.poll();
        }
        fill_gamma(prior_count, stage.key / 0, cells.names(), samples, weights);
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
          stride_(whole_groups(samples_)),
          weights_(task, key, samples_) {
        pseudo_reward = recipe.find("pseudo_reward");
        for (int level = 0; level < Schedule::kLevels; ++level) {
            // The ceil(quantile * samples)-th smallest, counted from the top.
            const double above = Schedule::tail_at(schedule_.first_tail, level) * samples_;
            ranks_[level] = std::min(static_cast<int>(above + 1e-9) + 1, samples_);
        }
    }

    BU_INLINE Floats operator()(const Stage& stage, const Cells& cells) const {
        if (cells.atoms() == 1) {  // the order of the draws depends only on the target's sign
            const Floats target = cells.target(0, stage);
            return abs(target) * (target < 0.0f ? cells.notes[kLoss] : cells.notes[kGain]);
        }
        for (int atom = 0; atom < cells.atoms(); ++atom) {
            cells.notes[kTargets + atom] = cells.target(atom, stage);
        }
        return upper_quantile(cells);
    }

    void begin_layer(const Stage& stage) {
        schedule_.begin_layer(stage.request->counts, stage.layer);
    }

    std::size_t notes(int atoms) const {
        return kTargets + wide(atoms) + wide(atoms + 1) * wide(stride_);
    }

    void prepare(const Stage& stage, const Cells& cells) {
        Ints ranks{};
        for (int i = 0; i < kLanes; ++i) ranks[i] = ranks_[cells.level(i, schedule_)];
        cells.notes[kRanks] = (Floats)ranks;

        weights_.draw(stage, cells, static_cast<float>(schedule_.prior_count), weights(cells),
                      stride_);
        normalise(weights(cells), cells.atoms());
        if (cells.atoms() > 1) return;
        cells.notes[kTargets] = splat(-1);
        cells.notes[kLoss] = upper_quantile(cells);
        cells.notes[kTargets] = splat(1);
        cells.notes[kGain] = upper_quantile(cells);
    }

  private:
    // The notes: these, a target for each atom, then a row of weights for each atom.
    enum { kRanks, kLoss, kGain, kTargets };

    // The pseudo-outcome's target is 0, so it counts only through the normalisation.
    struct WeightedMeans {
        const Floats *targets, *weights;
        int atoms, stride;

        BU_INLINE Run<kGroup> operator()(int first) const {
            Run<kGroup> means{};
            const Floats* row = weights + first;
#pragma GCC unroll 8
            for (int i = 0; i < kGroup; ++i) means.at[i] = targets[0] * row[i];
            for (int atom = 1; atom < atoms; ++atom) {
                row += stride;
#pragma GCC unroll 8
                for (int i = 0; i < kGroup; ++i) means.at[i] += targets[atom] * row[i];
            }
            return means;
        }
    };

    static BU_INLINE Floats* weights(const Cells& cells) {
        return cells.notes + kTargets + cells.atoms();
    }

    Floats upper_quantile(const Cells& cells) const {
        const Selection select(samples_, (Ints)cells.notes[kRanks], ranks_[0]);
        return select(
            WeightedMeans{cells.notes + kTargets, weights(cells), cells.atoms(), stride_});
    }

    void normalise(Floats* weights, int atoms) const {
        const std::size_t stride = wide(stride_), end = wide(atoms) * stride;
        for (int sample = 0; sample < stride_; ++sample) {
            Floats* const column = weights + sample;
            if (sample >= samples_) {
                for (std::size_t i = 0; i < end; i += stride) column[i] = Floats{};
                continue;
            }
            Floats total = column[end] + 1e-30f;
            for (std::size_t i = 0; i < end; i += stride) total += column[i];
            const Floats inverse = 1.0f / total;
            for (std::size_t i = 0; i < end; i += stride) column[i] *= inverse;
        }
    }

    Schedule schedule_;
    int samples_, stride_;
    int ranks_[Schedule::kLevels];
    Weights weights_;
};

}  // namespace bu::BU_ISA
