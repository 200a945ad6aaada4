#pragma once

#include "backups/moments.hpp"

namespace bu::BU_ISA {

// Q is the posterior's upper quantile, without draws. With Gamma variables G, the weighted mean
// exceeds x when  G0 (0 - x) + sum G_i (target_i - x)  exceeds 0. The second term is replaced by
// the Pearson III law with its three moments, a table gives the quantile of the sum, and
// Newton's method finds the x that makes it 0. With one real atom the law is exact.
class FittedQuantile : public Rule {
  public:
    FittedQuantile(const Task& task, const Recipe& recipe, Key)
        : schedule_(task, recipe),
          table_(FittedTable::shared(schedule_.prior_count, schedule_.first_tail)),
          entries_(table_->entries()),
          unit_(table_->unit()) {
        pseudo_reward = recipe.find("pseudo_reward");
    }

    // The targets' moments, then a Newton step from a guess at the quantile.
    static constexpr int kDrafts = 2;
    BU_INLINE void draft(int pass, const Stage& stage, const Cells& cells) const {
        Own& own = own_notes(cells);
        if (pass == 0) {
            own.moments = target_moments(stage, cells, cells.notes + cells.atoms() + kKept);
        } else if (!is_exact(cells, own.moments)) {
            const Floats guess = own.pull() + own.spread * sqrt(own.moments.second);
            own.excess = refine(guess, own.moments, cells.visits(), own.offset, own.bend);
        }
    }

    BU_INLINE Floats operator()(const Stage&, const Cells& cells) const {
        const Own& own = own_notes(cells);
        const Moments& moments = own.moments;
        if (is_exact(cells, moments)) return moments.mean + own.pull();

        const Floats n = cells.visits();
        Floats excess = own.excess;
        const Ints rough = (n < kFewVisits) & (moments.second > 0.0f);
        if (any(rough)) excess = rough ? refine(excess, moments, n, own.offset, own.bend) : excess;
        const Ints one_target = (moments.second == 0.0f) & (moments.mean <= 0.0f);
        return moments.mean + (one_target ? own.pull() : excess);
    }

    void begin_layer(const Stage& stage) {
        schedule_.begin_layer(stage.request->counts, stage.layer);
    }

    std::size_t notes(int atoms) const { return wide(atoms + kKept + std::max(atoms, kDrafted)); }

    void prepare(const Stage&, const Cells& cells) const {
        note_frequencies(cells);
        Ints offset{};
        for (int i = 0; i < kLanes; ++i) offset[i] = table_->offset(cells.level(i, schedule_));

        constexpr int kNormal = FittedTable::kSkews - 1, kLastMix = FittedTable::kMixes - 1;
        const Floats gamma =
            gather(entries_ + kLastMix * FittedTable::kRow + kNormal, offset) * unit_;
        const Floats normal = gather(entries_ + kLastMix / 2 * FittedTable::kRow + kNormal, offset);
        const Floats n = cells.visits();
        Floats share = gamma / (gamma + n);
        for (int step = 0; step < 3; ++step)
            share = refine(share, Moments{splat(-1), Floats{}, Floats{}, Floats{}}, n, offset,
                           Floats{});

        Own& own = own_notes(cells);
        own.offset = offset;
        own.share = clamp(share, 0, 1);
        own.spread = 0.6f * normal * (1.0f - own.share) / sqrt(n + 1.0f);
        // Cornish and Fisher's term in the kurtosis. Its factor 1.7 is fitted to exact quantiles.
        own.bend = 1.7f / 24 * normal * max(3.0f - normal * normal, Floats{});
    }

  private:
    static constexpr float kFewVisits = 12;  // with fewer, the first guess needs a second step

    // The notes after the frequencies. The drafts' part is first the scratch for the targets.
    struct Own {
        Ints offset;    // of the table
        Floats share;   // the quantile of the pseudo-outcome's weight
        Floats spread;  // a first guess at what a unit of deviation adds to Q
        Floats bend;    // what a unit of kurtosis takes away
        Moments moments;
        Floats excess;

        BU_INLINE Floats pull() const { return -moments.mean * share; }
    };
    static constexpr int kKept = 4, kDrafted = sizeof(Own) / sizeof(Floats) - kKept;

    BU_INLINE static Own& own_notes(const Cells& cells) {
        return *reinterpret_cast<Own*>(cells.notes + cells.atoms());
    }

    BU_INLINE static bool is_exact(const Cells& cells, const Moments& moments) {
        return cells.atoms() == 1 && !any(moments.mean > 0.0f);
    }

    struct Entry {
        Floats value, by_mix, by_skew;
    };

    BU_INLINE Entry look_up(Floats mix, Floats skew, Ints offset) const {
        constexpr float kPerMix = (FittedTable::kMixes - 1) / 2.0f,
                        kPerSkew = (FittedTable::kSkews - 1) / 4.0f;
        const Floats u = clamp(mix * kPerMix + kPerMix, 0, 2 * kPerMix - 1e-5f);
        const Floats v = clamp(skew * kPerSkew + 2 * kPerSkew, 0, 4 * kPerSkew - 1e-5f);
        const Ints row = truncate(u), column = truncate(v);
        const Floats du = u - to_floats(row), dv = v - to_floats(column);
        const Quad corner = gather_quads(entries_, offset + row * FittedTable::kRow + 2 * column);
        const Floats low = corner.at[0], low_rise = corner.at[2] - low;
        const Floats high = corner.at[1], high_rise = corner.at[3] - high;
        const Floats start = low + dv * low_rise, climb = high + dv * high_rise - start;
        return {start + du * climb, climb * kPerMix,
                (low_rise + du * (high_rise - low_rise)) * kPerSkew};
    }

    // A Newton step on `excess`, the quantile less the real atoms' mean.
    BU_INLINE Floats refine(Floats excess, const Moments& moments, Floats n, Ints offset,
                            Floats bend) const {
        const Floats pseudo = (-moments.mean - excess) * unit_;
        const Moments real = moments.about(excess);
        const Floats deviation = sqrt(n * real.second + 1e-36f);
        const Floats size = abs(pseudo) + deviation;
        const Floats per_size = 1.0f / size, per_deviation = 1.0f / deviation;
        const Floats per_variance = per_deviation * per_deviation;
        const Floats skew = 2.0f * n * real.third * per_deviation * per_variance;
        const Floats mix = pseudo * per_size, real_mix = deviation * per_size;
        const Entry entry = look_up(mix, skew, offset);

        // A few distinct outcomes have more kurtosis than the Pearson law of their skewness.
        const Floats kurtosis = 6.0f * n * real.fourth * per_variance * per_variance;
        const Floats missed = clamp(kurtosis - 1.5f * skew * skew, 0, 6);
        const Floats quantile =
            size * entry.value - bend * missed * deviation * real_mix * real_mix;

        const Floats growth = n * excess * per_deviation;  // of the deviation
        const Floats slope = n +
                             unit_ * (with_sign_of(pseudo, entry.value) + entry.by_mix * real_mix) -
                             growth * (entry.value - entry.by_mix * mix) +
                             entry.by_skew * size * per_deviation * (6.0f + 3.0f * skew * growth);
        return excess + (quantile - n * excess) / max(slope, 0.25f * n);
    }

    Schedule schedule_;
    std::shared_ptr<FittedTable> table_;
    const float* entries_;
    float unit_;
};

}  // namespace bu::BU_ISA
