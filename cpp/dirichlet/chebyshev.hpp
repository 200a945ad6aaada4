#pragma once

#include <array>
#include <cstddef>

#include "dirichlet/nodes.hpp"

namespace bu::dirichlet {

// The function -sum(alpha * log(1 - s * reach)) of s in [0, 1], as a Chebyshev series. An atom's
// coefficients are the powers of one number, so it costs a few products and no logarithm.
class LogSeries {
  public:
    // What an atom leaves out is about tolerance * min(alpha, 1).
    explicit LogSeries(double tolerance) : tolerance_(tolerance) {}

    // The branch point 1 / reach is well clear of [0, 1].
    void add(double alpha, Complex reach);

    NodeValues at_nodes() const;
    Complex at_end() const;

    static constexpr std::size_t kMostTerms = 96;

  private:
    double tolerance_;
    std::size_t terms_ = 0;
    std::array<double, kMostTerms> real_{}, imag_{};  // of sum(alpha * ratio^k), from k = 1
};

}  // namespace bu::dirichlet
