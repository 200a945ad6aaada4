#include "dirichlet/nodes.hpp"

#include <algorithm>
#include <cmath>

namespace bu::dirichlet {

// Halves z until its Taylor series is short, and then doubles it back.
NodeValues exp_minus_one(NodeValues z) {
    constexpr int kDegree = 10;
    double largest = 1.0 / 16;
    for (std::size_t n = 0; n < kGaussNodes; ++n) {
        largest = std::max(largest, std::abs(z.real[n]) + std::abs(z.imag[n]));
    }
    const int halvings = std::ilogb(std::min(largest, 1e9)) + 4;
    const double scale = std::ldexp(1.0, -halvings);

    NodeValues result{};
    for (int k = kDegree; k > 0; --k) {
        const double factor = scale / k;
        for (std::size_t n = 0; n < kGaussNodes; ++n) {
            const double real = (1 + result.real[n]) * factor, imag = result.imag[n] * factor;
            result.real[n] = real * z.real[n] - imag * z.imag[n];
            result.imag[n] = real * z.imag[n] + imag * z.real[n];
        }
    }
    for (int i = 0; i < halvings; ++i) {
        for (std::size_t n = 0; n < kGaussNodes; ++n) {
            const double real = result.real[n], imag = result.imag[n];
            result.real[n] = real * (2 + real) - imag * imag;
            result.imag[n] = 2 * imag * (1 + real);
        }
    }
    return result;
}

}  // namespace bu::dirichlet
