#pragma once

#include "backups/rule.hpp"
#include "backups/visit_sums.hpp"
#include "simd/gamma.hpp"

// Draws of a vector of pairs' Dirichlet weights, not yet normalised. They fill (atoms + 1,
// samples): a row for the pseudo-outcome, and then one for each atom.
namespace bu::BU_ISA {

// A Gamma draw of a small shape a is Gamma(a + 1) exp(-E / a), so where all of a pair's shapes are
// small, all of a sample's draws may underflow. Such pairs are drawn again here, with the least
// E / a of each sample taken out of all its exponents.
BU_OUTLINE void redraw_small_shapes(const Pairs& pairs, float prior_count, Key key, int samples,
                                    Floats* weights) {
    constexpr float kSmallShape =
        0.2f;  // a total shape; above it, under 1e-6 of the samples underflow
    const Ints small = pairs.total() + prior_count < kSmallShape;
    if (!any(small)) return;
    for (int sample = 0; sample < samples; ++sample) {
        Stream gammas(key / Purpose::weights / sample, pairs.names());
        Stream exponents(key / Purpose::spares / sample, pairs.names()), ahead = exponents;
        Floats least = (ahead.exponential() + 1e-9f) / prior_count;
        for (int atom = 0; atom < pairs.atoms(); ++atom) {
            least = min(least, (ahead.exponential() + 1e-9f) / pairs.weight(atom));
        }
        for (int row = 0; row <= pairs.atoms(); ++row) {
            const Floats shape = row == 0 ? splat(prior_count) : pairs.weight(row - 1);
            const Floats exponent = (exponents.exponential() + 1e-9f) / shape;
            const Floats draw = Gamma(shape + 1.0f).boosted(gammas) * exp(least - exponent);
            Floats& weight = weights[as_size(row) * as_size(samples) + as_size(sample)];
            weight = small ? draw : weight;
        }
    }
}

// Bayes-UCBVI's: fresh Gamma draws for each plan.
inline void draw_fresh_weights(const Stage& stage, const Pairs& pairs, float prior_count,
                               int samples, Floats* weights) {
    fill_gamma(prior_count, stage.key / 0, pairs.names(), samples, weights);
    Floats* row = weights;
    for (int atom = 0; atom < pairs.atoms(); ++atom) {
        row += samples;
        Gamma(pairs.weight(atom)).fill(stage.key / (atom + 1), pairs.names(), samples, row);
        if (samples > 4096) stage.request->team.poll();
    }
    redraw_small_shapes(pairs, prior_count, stage.key / -1, samples, weights);
}

// Incr-Bayes-UCBVI's: each visit adds one Exp(1) draw to its atom in each table, and nothing is
// redrawn. A pseudo-count's Gamma draw is keyed by its place in its pair, and not by the plan.
class IncrementalWeights {
  public:
    IncrementalWeights(const Task& task, Key key, int samples)
        : key_(key / Purpose::weights),
          pseudo_key_(key / Purpose::borrowed),
          samples_(samples),
          sums_(task, key_, samples, add_visit) {}

    void draw(const Stage& stage, const Pairs& pairs, float prior_count, Floats* weights) {
        VisitSums::Pair sums[kLanes];
        for (int i = 0; i < kLanes; ++i) {
            sums[i] = sums_.catch_up(*stage.request, stage.layer, pairs.tile_number,
                                     pairs.block.pair[pairs.lane + i]);
        }
        fill_gamma(prior_count, key_ / stage.layer, pairs.names(), samples_, weights);
        for (int atom = 0; atom < pairs.atoms(); ++atom) {
            draw_atom(stage, pairs, atom, sums, weights + as_size(atom + 1) * as_size(samples_));
        }
        redraw_small_shapes(pairs, prior_count, pseudo_key_ / stage.layer / -1, samples_, weights);
    }

  private:
    BU_INLINE void draw_atom(const Stage& stage, const Pairs& pairs, int atom,
                             const VisitSums::Pair* sums, Floats* row) const {
        alignas(64) std::int32_t places[kLanes];  // in the sums, or -1 for an atom not seen
        for (int i = 0; i < kLanes; ++i) {
            const std::size_t seen =
                as_size(atom) - sums[i].pseudo_counts;  // wraps for a pseudo-count
            places[i] = seen < sums[i].seen.size() ? sums[i].seen[seen].offset : -1;
        }
        const Ints seen = load(places) >= 0, offsets = load(places) & seen;
        const Floats count = pairs.weight(atom), pseudo_counts = seen ? Floats{} : count;
        if (any(pseudo_counts > 0.0f)) {
            Gamma(pseudo_counts)
                .fill(pseudo_key_ / stage.layer / atom, pairs.names(), samples_, row);
        } else {
            for (int sample = 0; sample < samples_; ++sample) row[sample] = Floats{};
        }
        if (!any(seen)) return;
        const float* const surplus = sums_.surplus(stage.layer, pairs.tile_number);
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

    Key key_, pseudo_key_;
    int samples_;
    VisitSums sums_;
};

}  // namespace bu::BU_ISA
