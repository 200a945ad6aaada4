#include "neighbours/closeness.hpp"

#include <algorithm>
#include <cstring>

namespace bu {

void to_closeness(double* exponents, std::int64_t count) {
    constexpr double kLog2 = 0.6931471805599453;
    constexpr double kRounder = 0x1.8p52 + 1023;  // a sum with it ends in a biased whole exponent
    // In one loop, the branches of the clip would stop the rest from being vectorised.
    for (std::int64_t i = 0; i < count; ++i)
        exponents[i] = std::min(std::max(exponents[i], -60.0), 0.0);
    for (std::int64_t i = 0; i < count; ++i) {
        double power = exponents[i] * (1 / kLog2) + kRounder;
        const double x = exponents[i] - (power - kRounder) * kLog2, x2 = x * x, x4 = x2 * x2;
        std::uint64_t bits;
        std::memcpy(&bits, &power, sizeof bits);
        bits <<= 52;
        std::memcpy(&power, &bits, sizeof bits);
        const double low = 1 + x + x2 * (1.0 / 2 + x * (1.0 / 6));
        const double middle = 1.0 / 24 + x * (1.0 / 120) + x2 * (1.0 / 720 + x * (1.0 / 5040));
        const double high = 1.0 / 40320 + x * (1.0 / 362880) + x2 * (1.0 / 3628800);
        exponents[i] = power * (low + x4 * (middle + x4 * high));
    }
}

}  // namespace bu
