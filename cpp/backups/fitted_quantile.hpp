#pragma once

#include "backups/beta_fit.hpp"
#include "backups/moments.hpp"
#include "quantile/fitted_table.hpp"

namespace bu::BU_ISA {

// Q is the posterior's upper quantile, without draws. With Gamma variables G, the weighted mean
// exceeds x when  G0 (0 - x) + sum G_i (target_i - x)  exceeds 0. The second term is replaced by
// the Pearson III law with its three moments, a table gives the quantile of the sum, and
// Newton's method finds the x that makes it 0. With one real atom the law is exact.
//
// Atoms that weigh less than one visit can be more skewed than the table allows. A pair that has
// some, and little weight in all, gets the fit of beta_fit.hpp instead.
class FittedQuantile : public Rule {
  public:
    static constexpr bool kIgnoresStep = true;

    FittedQuantile(const Task& task, const Recipe& recipe, Key)
        : schedule_(task, recipe.quantile), forgets_(task.forgets()) {
        pseudo_reward = recipe.quantile.pseudo_reward;
    }

    // The targets' moments, then a Newton step from a guess at the quantile.
    static constexpr int kEarlyPasses = 2;
    template <int kPass>
    BU_INLINE void early_pass(const Stage& stage, const Pairs& pairs) const {
        Fit& fit = fit_of(pairs);
        if constexpr (kPass == 0) {
            Floats* const targets = pairs.cache + pairs.atoms() + kPerLayer;
            if (fractional_) return begin_light_fit(Stage(stage), Pairs(pairs), targets);
            fit.moments = unrolled_moments(stage, pairs, targets);
            fit.moments.mean += stage.drop(fit.reward_drop);
        } else if (!is_exact(pairs, fit.moments)) {
            const Floats guess = fit.pseudo_lift() + fit.spread * sqrt(fit.moments.second);
            fit.excess = refine(guess, fit.moments, pairs.total(), fit.offset, fit.per_kurtosis);
        }
    }

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        const Floats q = pearson_quantile(pairs);
        if (__builtin_expect(!fractional_, true)) return q - stage.drop(fit_of(pairs).reward_drop);
        return light_of(pairs).offset != 0 ? light_of(pairs).quantile : q;
    }

    void begin_layer(const Stage& stage) {
        schedule_.begin_layer(stage.request->packed, stage.layer, stage.prior->kind());
        if (table_ && table_->count_rises() == schedule_.count_rises()) return;
        table_ = FittedTable::shared(schedule_.prior_count, schedule_.first_tail,
                                     schedule_.count_rises());
        entries_ = table_->entries();
        unit_ = table_->unit();
    }

    void begin_plan(const PlanRequest& request) {
        fractional_ = forgets_ || !request.evidence.pseudo_counts(request.scope).empty();
    }

    std::size_t cache_size(int atoms) const { return fit_end(atoms) + (fractional_ ? 2 : 0); }

    BU_OUTLINE void prepare(const Stage& stage, const Pairs& pairs) const {
        cache_frequencies(pairs);
        alignas(64) std::int32_t offsets[kLanes];
        alignas(64) float drops[kLanes];
        for (int i = 0; i < kLanes; ++i) {
            const int level = pairs.level(i, schedule_);
            offsets[i] = table_->offset(level);
            drops[i] = pairs.reward_drop(i, level, *stage.prior);
        }
        const Ints offset = load(offsets);

        constexpr int kNormal = FittedTable::kSkews - 1, kLastMix = FittedTable::kMixes - 1;
        const Floats gamma =
            gather(entries_ + kLastMix * FittedTable::kRow + kNormal, offset) * unit_;
        const Floats normal = gather(entries_ + kLastMix / 2 * FittedTable::kRow + kNormal, offset);
        const Floats n = pairs.total();
        Floats share = gamma / (gamma + n);
        for (int step = 0; step < 3; ++step)
            share = refine(share, Moments{splat(-1), Floats{}, Floats{}, Floats{}}, n, offset,
                           Floats{});

        Fit& fit = fit_of(pairs);
        fit.offset = offset;
        fit.reward_drop = load(drops);
        fit.share = clamp(share, 0, 1);
        fit.spread = 0.6f * normal * (1.0f - fit.share) / sqrt(n + 1.0f);
        // Cornish and Fisher's term in the kurtosis. Its factor 1.7 is fitted to exact quantiles.
        fit.per_kurtosis = 1.7f / 24 * normal * max(3.0f - normal * normal, Floats{});
        if (fractional_) find_light_pairs(pairs);
    }

  private:
    static constexpr float kLight = 3;  // the total weight from which Pearson's law fits as well

    // The cache after the frequencies. The part for each step is first the targets' scratch.
    struct Fit {
        Ints offset;          // of the table
        Floats share;         // the quantile of the pseudo-outcome's weight
        Floats spread;        // a first guess at what a unit of deviation adds to Q
        Floats per_kurtosis;  // what a unit of kurtosis takes away
        Floats reward_drop;
        Moments moments;  // of the targets, from the pair's own pseudo-outcome
        Floats excess;

        // What the pseudo-outcome adds to Q where all the other targets are equal.
        BU_INLINE Floats pseudo_lift() const { return -moments.mean * share; }
    };
    static constexpr int kPerLayer = 5, kPerStep = sizeof(Fit) / sizeof(Floats) - kPerLayer;

    // The cache after that, where weights may be fractions.
    struct Light {
        Ints offset;  // of the BetaGrid, or 0 for a pair that does not use one
        Floats quantile;
    };

    static std::size_t fit_end(int atoms) {
        return as_size(atoms + kPerLayer + std::max(atoms, kPerStep));
    }
    BU_INLINE static Fit& fit_of(const Pairs& pairs) {
        return *reinterpret_cast<Fit*>(pairs.cache + pairs.atoms());
    }
    BU_INLINE static Light& light_of(const Pairs& pairs) {
        return *reinterpret_cast<Light*>(pairs.cache + fit_end(pairs.atoms()));
    }

    BU_INLINE static bool is_exact(const Pairs& pairs, const Moments& moments) {
        return pairs.atoms() == 1 && !any(moments.mean > 0.0f);
    }

    BU_INLINE Floats pearson_quantile(const Pairs& pairs) const {
        const Fit& fit = fit_of(pairs);
        const Moments& moments = fit.moments;
        if (is_exact(pairs, moments)) return moments.mean + fit.pseudo_lift();

        const Floats n = pairs.total();
        Floats excess = fit.excess;
        const Ints rough = (n < kFewVisits) & (moments.second > 0.0f);
        if (any(rough)) {
            excess = rough ? refine(excess, moments, n, fit.offset, fit.per_kurtosis) : excess;
        }
        const Ints one_target = (moments.second == 0.0f) & (moments.mean <= 0.0f);
        return moments.mean + (one_target ? fit.pseudo_lift() : excess);
    }

    BU_INLINE void find_light_pairs(const Pairs& pairs) const {
        Ints light{};
        for (int atom = 0; atom < pairs.atoms(); ++atom) {
            light |= (pairs.weight(atom) > 0.0f) & (pairs.weight(atom) < 1.0f);
        }
        light &= pairs.total() < kLight;
        Ints offset{};
        for (int i = 0; i < kLanes; ++i) {
            if (light[i] != 0) offset[i] = table_->beta_offset(pairs.level(i, schedule_));
        }
        light_of(pairs) = {offset, Floats{}};
    }

    // Out of line and given copies, so that with whole counts the originals stay in registers.
    BU_OUTLINE void begin_light_fit(const Stage& stage, const Pairs& pairs, Floats* targets) const {
        const Moments moments = target_moments(stage, pairs, targets);
        fit_light_pairs(pairs, targets, moments);
        fit_of(pairs).moments = moments;  // over the targets
    }

    BU_INLINE void fit_light_pairs(const Pairs& pairs, const Floats* targets,
                                   const Moments& moments) const {
        Light& light = light_of(pairs);
        if (!any(light.offset != 0)) return;
        Floats top{};
        for (int atom = 0; atom < pairs.atoms(); ++atom) top = max(top, targets[atom]);
        const float prior_count = static_cast<float>(schedule_.prior_count);
        // The other lanes read the first light one's grid, which no thread is still making.
        int any_offset = 0;
        for (int i = 0; any_offset == 0; ++i) any_offset = light.offset[i];
        light.quantile = beta_fit_quantile(moments, pairs.total(), prior_count, top, entries_,
                                           light.offset != 0 ? light.offset : Ints{} + any_offset);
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
                            Floats per_kurtosis) const {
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
            size * entry.value - per_kurtosis * missed * deviation * real_mix * real_mix;

        const Floats growth = n * excess * per_deviation;  // of the deviation
        const Floats slope = n +
                             unit_ * (with_sign_of(pseudo, entry.value) + entry.by_mix * real_mix) -
                             growth * (entry.value - entry.by_mix * mix) +
                             entry.by_skew * size * per_deviation * (6.0f + 3.0f * skew * growth);
        return excess + (quantile - n * excess) / max(slope, 0.25f * n);
    }

    Schedule schedule_;
    std::shared_ptr<FittedTable> table_;
    const float* entries_ = nullptr;
    float unit_ = 0;
    bool forgets_;
    bool fractional_ = false;  // whether any weight may be
};

}  // namespace bu::BU_ISA
