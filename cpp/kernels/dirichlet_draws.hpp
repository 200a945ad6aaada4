#pragma once

#include "simd/gamma.hpp"

namespace bu::BU_ISA {

// One atom's weight in each lane.
struct Weights {
    double centre, scale;
    Floats draws;

    BU_INLINE double operator[](int lane) const { return centre + scale * draws[lane]; }
};

// Unnormalised Dirichlet weights, one draw in each lane and one atom at a time.
//
// Below a shape of 1, a Gamma draw is G exp(-E / alpha), which underflows for small alpha. When
// every alpha is small, the least E / alpha of a draw is taken out of all its exponents.
class DirichletLanes {
  public:
    explicit DirichletLanes(const DirichletDraws& draws)
        : draws_(draws), largest_(*std::max_element(draws.alpha.begin(), draws.alpha.end())) {}

    // Calls take(atom, weights) for each atom whose alpha is positive.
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
            if (alpha >= kHuge) {
                // A float would hold few digits of so narrow a spread. This is Cornish and
                // Fisher's expansion, whose error is 1 / alpha of the deviation.
                const Floats z = gammas.normals().x;
                const Floats skew = (z * z - 1.0f) * static_cast<float>(1 / (3 * std::sqrt(alpha)));
                take(atom, Weights{alpha, std::sqrt(alpha), z + skew});
                continue;
            }
            Floats weights = alpha == 1 ? gammas.exponential() + 1e-9f
                                        : Gamma(splat(bounded(alpha))).boosted(gammas);
            if (alpha < 1) {
                weights *= exp((least - exponents.exponential() * bounded(unit / alpha)) *
                               bounded(1 / unit));
            }
            take(atom, Weights{0, 1, weights});
        }
    }

  private:
    static constexpr double kHuge = 1e7;
    static float bounded(double x) { return static_cast<float>(std::min(x, 1e18)); }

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
    double scale;
    double total[kLanes] = {}, sum[kLanes] = {};

    BU_INLINE void operator()(std::size_t atom, const Weights& weights) {
        for (int lane = 0; lane < kLanes; ++lane) {
            total[lane] += weights[lane];
            sum[lane] += weights[lane] * (scale * values[atom]);
        }
    }
};

struct WeightRows {
    double* rows;
    std::size_t atoms;
    int lanes;
    double total[kLanes] = {};

    BU_INLINE void operator()(std::size_t atom, const Weights& weights) {
        for (int lane = 0; lane < lanes; ++lane) {
            total[lane] += rows[as_size(lane) * atoms + atom] = weights[lane];
        }
    }
};

inline int lanes_left(const DirichletDraws& draws, std::int64_t done) {
    draws.team.poll();
    return static_cast<int>(std::min<std::int64_t>(kLanes, draws.size - done));
}

inline void dirichlet_means(const DirichletDraws& draws, const double* values, double* means) {
    const DirichletLanes source(draws);
    // A power of two that brings the values near 1, so that their sums neither overflow nor vanish.
    double largest = 1e-300;
    for (std::size_t atom = 0; atom < draws.alpha.size(); ++atom) {
        if (draws.alpha[atom] > 0) largest = std::max(largest, std::abs(values[atom]));
    }
    const double scale = std::ldexp(1.0, -std::ilogb(largest));
    for (std::int64_t done = 0; done < draws.size; done += kLanes) {
        const int lanes = lanes_left(draws, done);
        WeightedSums sums{values, scale};
        source.draw(draws.first + done, sums);
        for (int lane = 0; lane < lanes; ++lane)
            means[done + lane] = sums.sum[lane] / sums.total[lane] / scale;
    }
}

inline void dirichlet_weights(const DirichletDraws& draws, double* weights) {
    const DirichletLanes source(draws);
    const std::size_t atoms = draws.alpha.size();
    for (std::int64_t done = 0; done < draws.size; done += kLanes) {
        WeightRows rows{weights + static_cast<std::size_t>(done) * atoms, atoms,
                        lanes_left(draws, done)};
        std::fill_n(rows.rows, as_size(rows.lanes) * atoms, 0.0);
        source.draw(draws.first + done, rows);
        for (int lane = 0; lane < rows.lanes; ++lane) {
            for (std::size_t atom = 0; atom < atoms; ++atom) {
                rows.rows[as_size(lane) * atoms + atom] /= rows.total[lane];
            }
        }
    }
}

}  // namespace bu::BU_ISA
