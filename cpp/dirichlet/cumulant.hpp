#pragma once

#include "dirichlet/atoms.hpp"

namespace bu::dirichlet {

// Offsets are capped at this size, so that their squares are finite. Beyond it, 1 - t * offset
// is -t * offset to every digit.
constexpr double kGreatestOffset = 1e100;

// Y > x exactly when sum(G * offset) > 0, with G ~ Gamma(alpha) and the offsets
// (value - x) / (top - x). This is the cumulant function of that sum, on 0 <= t < 1:
// K(t) = -sum(alpha * log(1 - t * offset)).
class Cumulant {
  public:
    // `top` is above x, and no value is above `top`.
    Cumulant(const Atoms& atoms, double x, double top) : atoms_(atoms), x_(x), unit_(top - x) {}

    double operator()(double t) const;

    // The t that minimises K(t) - pole * log(t) - barrier * log(1 - t).
    double minimiser(double pole = 0, double barrier = 0) const;

  private:
    struct Derivatives {
        double first;
        double second;
    };
    Derivatives derivatives(double t) const;
    double offset(const Atom& atom) const;

    const Atoms& atoms_;
    double x_;
    double unit_;
};

}  // namespace bu::dirichlet
