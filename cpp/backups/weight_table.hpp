#pragma once

#include "simd/select.hpp"

namespace bu::BU_ISA {

// Draws of the Dirichlet weights of a vector of pairs, kept in a rule's cache.
//
// The first real atom is the origin of the targets, so its weight is not needed, and row 0 holds
// the pseudo-outcome's. Each weight is 16 bits within the range of its own row's draws. That halves
// the memory and the work of a step, and moves a quantile by about 1e-4 of the draws' spread at any
// count, where 64 draws move it by 0.2.
class WeightTable {
  public:
    BU_INLINE WeightTable(Floats* cache, int rows, int samples)
        : cache_(cache), rows_(rows), samples_(samples), stride_(row_size(samples)) {}

    static std::size_t size(int rows, int samples) { return as_size(rows) * row_size(samples); }

    // `gammas` is (rows + 1, samples): the pseudo-outcome's draws, then each real atom's.
    void fill(Floats* gammas) const {
        const std::size_t samples = as_size(samples_), end = as_size(rows_ + 1) * samples;
        Floats* const inverse = gammas + samples;  // in place of the first real atom
        for (std::size_t i = 0; i < samples; ++i) {
            Floats total = gammas[i] + 1e-30f;
            for (std::size_t j = samples + i; j < end; j += samples) total += gammas[j];
            inverse[i] = 1.0f / total;
        }
        for (int row = 0; row < rows_; ++row) {
            fill_row(at(row), row == 0 ? gammas : inverse + as_size(row) * samples, inverse,
                     samples_);
        }
    }

    // A row's target, less the first real atom's. Set every one before each `quantile`.
    BU_INLINE Floats& gap(int row) const { return at(row)[kGap]; }

    // The selected draw of the weighted sum of the gaps.
    BU_OUTLINE Floats quantile(const Selection& select) const {
        Floats middle{}, bound = splat(1e-18f), squares = splat(1e-37f);
        for (int row = 0; row < rows_; ++row) {
            middle += gap(row) * at(row)[kMiddle];
            const Floats swing = gap(row) *= at(row)[kReach];
            bound += abs(swing);
            squares += swing * swing;
        }
        // With many atoms this bound keeps more digits. Hoeffding's inequality puts the chance of
        // a draw beyond it at 3e-8.
        if (rows_ > 36) bound = min(bound, 6.0f * sqrt(squares));
        const Floats scale = kFull * under_inverse(bound);
        for (int row = 0; row < rows_; ++row) {
            gap(row) = (Floats)round_to_shorts(gap(row) * scale, gap(row) * scale);
        }
        const Floats unit = (0x1p15f / kFull) / scale;
        return middle + to_floats(select(WeightTable(*this))) * unit;
    }

    // For `Selection`: a group of the sums, in fixed point.
    BU_INLINE Run<kGroup> operator()(int first) const {
        Run<kGroup> sums{};
        for (int row = 0; row < rows_; ++row) {
            const Floats* const weights = at(row) + kWeights + first;
            const Shorts factor = (Shorts)gap(row);
#pragma GCC unroll 8
            for (int i = 0; i < kGroup; ++i) {
                sums.at[i] = wrapping_sum(sums.at[i], fixed_product(factor, (Shorts)weights[i]));
            }
        }
        return sums;
    }

  private:
    static constexpr float kFull = 32000;  // the integer for 1, with room for rounding

    enum { kGap, kMiddle, kReach, kWeights };  // a row: its draws lie within middle +- reach

    static constexpr std::size_t row_size(int samples) {
        return as_size(kWeights + vectors_for(samples));
    }
    BU_INLINE Floats* at(int row) const { return cache_ + as_size(row) * stride_; }

    // From 8 / 9 of 1 / x up to 1 / x, without waiting for a division.
    static BU_INLINE Floats under_inverse(Floats x) {
        return (Floats)(0x7f000000 - (Ints)x) * (8.0f / 9);
    }

    static BU_INLINE void fill_row(Floats* row, Floats* draws, const Floats* inverse, int samples) {
        Floats low = splat(kInfinity), high{};
#pragma GCC unroll 4
        for (int i = 0; i < samples; ++i) {
            const Floats weight = draws[i] *= inverse[i];
            low = min(low, weight);
            high = max(high, weight);
        }
        const Floats middle = row[kMiddle] = 0.5f * (low + high);
        const Floats reach = row[kReach] = max(high - middle, middle - low);
        const Floats scale = kFull / (reach + 1e-30f);
        for (int i = 0; i < vectors_for(samples); ++i) {
            const Floats even = draws[std::min(2 * i, samples - 1)],
                         odd = draws[std::min(2 * i + 1, samples - 1)];
            row[kWeights + i] =
                (Floats)round_to_shorts((even - middle) * scale, (odd - middle) * scale);
        }
    }

    Floats* cache_;
    int rows_, samples_;
    std::size_t stride_;
};

}  // namespace bu::BU_ISA
