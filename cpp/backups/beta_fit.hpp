#pragma once

#include "backups/moments.hpp"
#include "quantile/beta_grid.hpp"
#include "simd/math.hpp"

// The posterior's upper quantile for a pair with light atoms, whose Gamma variables are too skewed
// for Pearson's law. The distance of the weighted mean below the greatest target is replaced by a
// multiple of the Beta variable that has its three moments. With two targets the law is exact.
namespace bu::BU_ISA {

// `grids` holds each lane's BetaGrid, from its `offset` on.
BU_INLINE Floats beta_lower_quantile(Floats a, Floats b, const float* grids, Ints offset) {
    constexpr int kLast = BetaGrid::kNodes - 1;
    const Floats root_a = sqrt(sqrt(a)), root_b = sqrt(sqrt(b));
    const Floats u = clamp(root_a / (1.0f + root_a) * float{kLast}, 0, kLast - 1e-4f);
    const Floats v = clamp(root_b / (1.0f + root_b) * float{kLast}, 0, kLast - 1e-4f);
    const Ints row = truncate(u), column = truncate(v);
    const Floats du = u - to_floats(row), dv = v - to_floats(column);
    const Quad corner = gather_quads(grids, offset + 2 * (row * BetaGrid::kNodes + column));
    const Floats low = corner.at[0] + dv * (corner.at[2] - corner.at[0]);
    const Floats high = corner.at[1] + dv * (corner.at[3] - corner.at[1]);
    const Floats per_a = 1.0f / a, per_b = 1.0f / b;
    const Floats width = sqrt(per_a * (1.0f + per_a) + per_b * (1.0f + per_b));
    const Floats tilt = (low + du * (high - low)) * width, factor = exp(-abs(tilt));
    const Floats up = tilt < 0.0f ? a * factor : a, down = tilt < 0.0f ? b : b * factor;
    return up / (up + down);
}

// `real` are the moments of atoms of total weight n, and `top` is the greatest target, the
// pseudo-outcome's 0 included.
BU_OUTLINE Floats beta_fit_quantile(const Moments& real, Floats n, float prior_count, Floats top,
                                    const float* grids, Ints offset) {
    // The moments of the distance over all the atoms, in units of its mean.
    const Floats total = n + prior_count, share = n / total, rest = prior_count / total;
    const Floats mean = max(top - share * real.mean, splat(1e-12f)), per_mean = 1.0f / mean;
    const Floats apart = real.mean * per_mean, second = real.second * per_mean * per_mean;
    const Floats third = real.third * per_mean * per_mean * per_mean;
    const Floats variance = max(share * (second + rest * apart * apart), splat(1e-12f));
    const Floats asymmetry =
        -share * (third + rest * apart * (3.0f * second + (rest - share) * apart * apart));

    // The weighted mean's variance, and its third moment over twice that, give a + b. No Beta
    // law is more skewed than a Gamma law, which is where that grows without bound.
    const Floats spread = variance / (total + 1.0f), skew = asymmetry / (variance * (total + 2.0f));
    const Floats above = 1.0f + 2.0f * skew - spread, below = spread - skew;
    const Floats greatest_sum = 1e3f * (1.0f + 1.0f / spread);
    const Floats sum = below > 0.0f ? min(max(above / below, total), greatest_sum) : greatest_sum;
    const Floats beyond = spread * (sum + 1.0f), a = sum / (1.0f + beyond);
    const Floats quantile = beta_lower_quantile(clamp(a, 1e-15f, 1e15f),
                                                clamp(a * beyond, 1e-15f, 1e15f), grids, offset);
    return top - mean * (1.0f + beyond) * quantile;
}

}  // namespace bu::BU_ISA
