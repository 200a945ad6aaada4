// With u = 2 s - 1 and ratio = reach / (1 + sqrt(1 - reach))^2, the generating function of the
// Chebyshev polynomials T gives -log(1 - s * reach) = sum(2 ratio^k (T_k(u) - T_k(-1)) / k).

#include "dirichlet/chebyshev.hpp"

#include <algorithm>
#include <cmath>

namespace bu::dirichlet {
namespace {

using Basis = std::array<std::array<double, kGaussNodes>, LogSeries::kMostTerms>;

// 2 (T_k(u) - T_k(-1)) / k at each node, from k = 1.
const Basis& basis() {
    static const Basis table = [] {
        Basis rows{};
        for (std::size_t n = 0; n < kGaussNodes; ++n) {
            const double half_angle = std::asin(std::sqrt(gauss_rule()[n].position));
            for (std::size_t i = 0; i < rows.size(); ++i) {
                const double k = static_cast<double>(i + 1), sine = std::sin(k * half_angle);
                rows[i][n] = (i % 2 == 0 ? 4 : -4) * sine * sine / k;
            }
        }
        return rows;
    }();
    return table;
}

// Made on loading, with the Gauss rule: a fork during a first use would hang the child's.
[[maybe_unused]] const Basis& loaded_basis = basis();

}  // namespace

void LogSeries::add(double alpha, Complex reach) {
    const Complex sum = 1.0 + root(1.0 - reach);
    const Complex ratio = product(reach, inverse(product(sum, sum)));
    const Complex step = product(ratio, ratio);

    // Two powers at a time.
    double real[2] = {alpha * ratio.real(), alpha * step.real()};
    double imag[2] = {alpha * ratio.imag(), alpha * step.imag()};
    const double shrink = square(ratio);
    std::size_t k = 0;
    for (double left = std::max(alpha, 1.0); k < kMostTerms && left > tolerance_; left *= shrink) {
        for (std::size_t i = 0; i < 2; ++i) {
            real_[k + i] += real[i];
            imag_[k + i] += imag[i];
            const double next = real[i] * step.real() - imag[i] * step.imag();
            imag[i] = real[i] * step.imag() + imag[i] * step.real();
            real[i] = next;
        }
        k += 2;
    }
    terms_ = std::max(terms_, k);
}

NodeValues LogSeries::at_nodes() const {
    const auto evaluate = [this, &rows = basis()](const auto& coefficients) {
        std::array<double, kGaussNodes> sums{};
        for (std::size_t k = terms_; k-- > 0;) {
            for (std::size_t n = 0; n < kGaussNodes; ++n) sums[n] += coefficients[k] * rows[k][n];
        }
        return sums;
    };
    return {evaluate(real_), evaluate(imag_)};
}

Complex LogSeries::at_end() const {
    Complex sum = 0;
    double k = 1;
    for (std::size_t i = 0; i < terms_; i += 2, k += 2)
        sum += Complex(real_[i], imag_[i]) * (4 / k);
    return sum;
}

}  // namespace bu::dirichlet
