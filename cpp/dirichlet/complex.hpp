#pragma once

#include <cmath>
#include <complex>

// Arithmetic on complex numbers of moderate size. The standard's own spends most of its time
// guarding against overflow and NaN.
namespace bu::dirichlet {

using Complex = std::complex<double>;

inline double square(Complex z) { return z.real() * z.real() + z.imag() * z.imag(); }
inline double modulus(Complex z) { return std::sqrt(square(z)); }
inline double size(Complex z) { return std::abs(z.real()) + std::abs(z.imag()); }
inline Complex inverse(Complex z) { return std::conj(z) * (1 / square(z)); }

inline Complex product(Complex a, Complex b) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// The principal square root.
inline Complex root(Complex z) {
    const double larger = std::sqrt((modulus(z) + std::abs(z.real())) / 2);
    const double smaller = z.imag() / (2 * larger);
    return z.real() >= 0 ? Complex(larger, smaller)
                         : Complex(std::abs(smaller), std::copysign(larger, z.imag()));
}

inline Complex exponential(Complex z) { return std::polar(std::exp(z.real()), z.imag()); }

inline Complex exp_minus_one(Complex z) {
    const double half_sine = std::sin(z.imag() / 2);
    return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
            std::exp(z.real()) * std::sin(z.imag())};
}

}  // namespace bu::dirichlet
