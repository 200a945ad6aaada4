#pragma once

#include "backups/rule.hpp"
#include "backups/visit_sums.hpp"
#include "simd/gamma.hpp"

// Draws of a vector of cells' Dirichlet weights, not yet normalised. They fill (atoms + 1,
// samples): a row for the pseudo-outcome, and then one for each atom.
namespace bu::BU_ISA {

// A Gamma draw of a small shape a is Gamma(a + 1) exp(-E / a), so where all of a cell's shapes are
// small, all of a sample's draws may underflow. Such cells are drawn again here, with the least
// E / a of each sample taken out of all its exponents.
BU_OUTLINE void redraw_faint(const Cells& cells, float prior_count, Key key, int samples,
                             Floats* weights) {
    constexpr float kFaint = 0.2f;  // a total shape; above it, under 1e-6 of the samples underflow
    const Ints faint = cells.total() + prior_count < kFaint;
    if (!any(faint)) return;
    for (int sample = 0; sample < samples; ++sample) {
        Stream gammas(key / Purpose::weights / sample, cells.names());
        Stream exponents(key / Purpose::spares / sample, cells.names()), ahead = exponents;
        Floats least = (ahead.exponential() + 1e-9f) / prior_count;
        for (int atom = 0; atom < cells.atoms(); ++atom) {
            least = min(least, (ahead.exponential() + 1e-9f) / cells.weight(atom));
        }
        for (int row = 0; row <= cells.atoms(); ++row) {
            const Floats shape = row == 0 ? splat(prior_count) : cells.weight(row - 1);
            const Floats exponent = (exponents.exponential() + 1e-9f) / shape;
            const Floats draw = Gamma(shape + 1.0f).boosted(gammas) * exp(least - exponent);
            Floats& weight = weights[as_size(row) * as_size(samples) + as_size(sample)];
            weight = faint ? draw : weight;
        }
    }
}

// Bayes-UCBVI's: fresh Gamma draws for each plan.
inline void draw_fresh_weights(const Stage& stage, const Cells& cells, float prior_count,
                               int samples, Floats* weights) {
    fill_gamma(prior_count, stage.key / 0, cells.names(), samples, weights);
    Floats* row = weights;
    for (int atom = 0; atom < cells.atoms(); ++atom) {
        row += samples;
        Gamma(cells.weight(atom)).fill(stage.key / (atom + 1), cells.names(), samples, row);
        if (samples > 4096) stage.request->team.poll();
    }
    redraw_faint(cells, prior_count, stage.key / -1, samples, weights);
}

// Incr-Bayes-UCBVI's: each visit adds one Exp(1) draw to its atom in each table, and nothing is
// redrawn. A borrowed outcome's Gamma draw is keyed by its place in its cell, and not by the plan.
class IncrementalWeights {
  public:
    IncrementalWeights(const Task& task, Key key, int samples)
        : key_(key / Purpose::weights),
          borrowed_key_(key / Purpose::borrowed),
          samples_(samples),
          sums_(task, key_, samples, add_visit) {}

    void draw(const Stage& stage, const Cells& cells, float prior_count, Floats* weights) {
        VisitSums::Cell sums[kLanes];
        for (int i = 0; i < kLanes; ++i) {
            sums[i] = sums_.catch_up(*stage.request, stage.layer, cells.tile_number,
                                     cells.block.cell[cells.lane + i]);
        }
        fill_gamma(prior_count, key_ / stage.layer, cells.names(), samples_, weights);
        for (int atom = 0; atom < cells.atoms(); ++atom) {
            draw_atom(stage, cells, atom, sums, weights + as_size(atom + 1) * as_size(samples_));
        }
        redraw_faint(cells, prior_count, borrowed_key_ / stage.layer / -1, samples_, weights);
    }

  private:
    BU_INLINE void draw_atom(const Stage& stage, const Cells& cells, int atom,
                             const VisitSums::Cell* sums, Floats* row) const {
        alignas(64) std::int32_t places[kLanes];  // in the sums, or -1 for an atom not seen
        for (int i = 0; i < kLanes; ++i) {
            const std::size_t seen = as_size(atom) - sums[i].borrowed;  // wraps if borrowed
            places[i] = seen < sums[i].seen.size() ? sums[i].seen[seen].offset : -1;
        }
        const Ints seen = load(places) >= 0, offsets = load(places) & seen;
        const Floats count = cells.weight(atom), borrowed = seen ? Floats{} : count;
        if (any(borrowed > 0.0f)) {
            Gamma(borrowed).fill(borrowed_key_ / stage.layer / atom, cells.names(), samples_, row);
        } else {
            for (int sample = 0; sample < samples_; ++sample) row[sample] = Floats{};
        }
        if (!any(seen)) return;
        const float* const surplus = sums_.surplus(stage.layer, cells.tile_number);
        for (int sample = 0; sample < samples_; ++sample) {
            const Floats weight = count + gather(surplus + sample, offsets);
            row[sample] = seen ? max(weight, splat(1e-7f)) : row[sample];
        }
    }

    static void add_visit(Key key, int samples, float* surplus) {
        for (int first = 0; first < samples; first += kLanes) {
            const Floats draws = Stream(key, lane_numbers() + first).exponential() - 1.0f;
            for (int i = 0; i < std::min(kLanes, samples - first); ++i) {
                surplus[first + i] += draws[i];
            }
        }
    }

    Key key_, borrowed_key_;
    int samples_;
    VisitSums sums_;
};

}  // namespace bu::BU_ISA
