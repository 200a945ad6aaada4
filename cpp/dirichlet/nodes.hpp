#pragma once

#include <array>
#include <cstddef>

#include "dirichlet/complex.hpp"
#include "dirichlet/gauss.hpp"

namespace bu::dirichlet {

// A complex function's values at the Gauss nodes of [0, 1]. The parts are apart so that loops over
// the nodes vectorise.
struct NodeValues {
    std::array<double, kGaussNodes> real, imag;

    Complex operator[](std::size_t node) const { return {real[node], imag[node]}; }
    void set(std::size_t node, Complex z) { real[node] = z.real(), imag[node] = z.imag(); }
};

// exp(z) - 1 at each node, to full relative precision for small z.
NodeValues exp_minus_one(NodeValues z);

}  // namespace bu::dirichlet
