#pragma once

#include "simd/gamma.hpp"

namespace bu::BU_ISA {

// Unnormalised Dirichlet weights, one draw in each lane and one atom at a time.
//
// Below a shape of 1, a Gamma draw is G exp(-E / alpha), which underflows for small alpha. When
// every alpha is small, the least E / alpha of a draw is taken out of all its exponents.
class DirichletLanes {
  public:
    explicit DirichletLanes(const DirichletDraws& draws)
        : draws_(draws), largest_(*std::max_element(draws.alpha.begin(), draws.alpha.end())) {}

    // Calls take(atom, weights, factor); the weights are to be multiplied by the factor.
    template <class Take>
    BU_INLINE void draw(std::int64_t first, Take& take) const {
        const Ints names = (Ints)((Bits)lane_numbers() + static_cast<std::uint32_t>(first));
        Stream gammas(draws_.key, names), exponents(draws_.key / Purpose::spares, names);
        const double unit = std::min(largest_, 1.0);
        const Floats least = largest_ < 1 ? least_exponent(exponents) : Floats{};
        for (std::size_t atom = 0; atom < draws_.alpha.size(); ++atom) {
            if (atom % 4096 == 4095) draws_.team.poll();
            const double alpha = draws_.alpha[atom];
            if (alpha == 0) continue;
            Floats weights = alpha == 1 ? gammas.exponential() + 1e-9f
                                        : Gamma(splat(bounded(alpha))).boosted(gammas);
            if (alpha < 1) {
                weights *= exp((least - exponents.exponential() * bounded(unit / alpha)) *
                               bounded(1 / unit));
            }
            take(atom, weights, std::max(alpha / kLargest, 1.0) / std::max(largest_, 1.0));
        }
    }

  private:
    static constexpr double kLargest = 1e18;  // past this shape, a draw equals its mean
    static float bounded(double x) { return static_cast<float>(std::min(x, kLargest)); }

    BU_INLINE Floats least_exponent(Stream exponents) const {
        Floats least = splat(kInfinity);
        for (const double alpha : draws_.alpha) {
            if (alpha > 0) least = min(least, exponents.exponential() * bounded(largest_ / alpha));
        }
        return least;
    }

    const DirichletDraws& draws_;
    double largest_;
};

struct WeightedSums {
    const double* values;
    double total[kLanes] = {}, sum[kLanes] = {};

    BU_INLINE void operator()(std::size_t atom, Floats weights, double factor) {
        for (int lane = 0; lane < kLanes; ++lane) {
            total[lane] += weights[lane] * factor;
            sum[lane] += weights[lane] * factor * values[atom];
        }
    }
};

struct WeightRows {
    double* rows;
    std::size_t atoms;
    int lanes;
    double total[kLanes] = {};

    BU_INLINE void operator()(std::size_t atom, Floats weights, double factor) {
        for (int lane = 0; lane < lanes; ++lane) {
            total[lane] += rows[wide(lane) * atoms + atom] = weights[lane] * factor;
        }
    }
};

inline int lanes_left(const DirichletDraws& draws, std::int64_t done) {
    draws.team.poll();
    return static_cast<int>(std::min<std::int64_t>(kLanes, draws.size - done));
}

inline void dirichlet_means(const DirichletDraws& draws, const double* values, double* means) {
    const DirichletLanes source(draws);
    for (std::int64_t done = 0; done < draws.size; done += kLanes) {
        const int lanes = lanes_left(draws, done);
        WeightedSums sums{values};
        source.draw(draws.first + done, sums);
        for (int lane = 0; lane < lanes; ++lane) means[done + lane] = sums.sum[lane] / sums.total[lane];
    }
}

inline void dirichlet_weights(const DirichletDraws& draws, double* weights) {
    const DirichletLanes source(draws);
    const std::size_t atoms = draws.alpha.size();
    for (std::int64_t done = 0; done < draws.size; done += kLanes) {
        WeightRows rows{weights + static_cast<std::size_t>(done) * atoms, atoms, lanes_left(draws, done)};
        std::fill_n(rows.rows, wide(rows.lanes) * atoms, 0.0);
        source.draw(draws.first + done, rows);
        for (int lane = 0; lane < rows.lanes; ++lane) {
            for (std::size_t atom = 0; atom < atoms; ++atom) {
                rows.rows[wide(lane) * atoms + atom] /= rows.total[lane];
            }
        }
    }
}

}  // namespace bu::BU_ISA
