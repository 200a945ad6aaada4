#include "infinite_horizon/band.hpp"

#include <cmath>
#include <utility>

namespace bu {
namespace {

// What fades along a chain would end among the subnormal numbers, which are very slow.
double unless_faint(double x, double least) { return std::abs(x) < least ? 0 : x; }

constexpr double kFaintWeight = 1e-100, kFaintValue = 1e-300;

// A narrow row is worked on in registers. `given` is left empty.
template <std::size_t kRoom>
inline void eliminate_row(std::size_t width, double* given, double leak, double b, double* out) {
    if constexpr (kRoom < Band::kWidest) width = kRoom;
    double row[2 * kRoom + 1];
    for (std::size_t i = 0; i <= 2 * width; ++i) row[i] = std::exchange(given[i], 0.0);
    for (std::size_t at = 0; at < width; ++at) {
        const double weight = row[at];
        if (weight == 0) continue;
        const double* const via = out - (width - at) * (width + 2);
        b += weight * via[0], leak += weight * via[1];
        for (std::size_t i = 0; i < width; ++i) row[at + 1 + i] += weight * via[2 + i];
    }
    double pivot = leak;
    for (std::size_t i = 1; i <= width; ++i) pivot += row[width + i];
    const double per_pivot = 1 / pivot;
    out[0] = unless_faint(b * per_pivot, kFaintValue), out[1] = leak * per_pivot;
    for (std::size_t i = 1; i <= width; ++i) {
        out[1 + i] = unless_faint(row[width + i] * per_pivot, kFaintWeight);
    }
}

}  // namespace

Band::Band(const Choices& choices) : states_(as_size(choices.states)) {
    const int states = choices.states, widest = static_cast<int>(kWidest);
    int straight = 0, bent = 0;
    for (int state = 0; state < states && std::min(straight, bent) <= widest; ++state) {
        const int place = static_cast<int>(folded(as_size(state)));
        const std::int64_t last = choices.first[choices.first_row[state + 1]];
        for (auto entry = choices.first[choices.first_row[state]]; entry < last; ++entry) {
            const int to = choices.successor[entry] == states ? state : choices.successor[entry];
            straight = std::max(straight, std::abs(to - state));
            bent = std::max(bent, std::abs(std::min(2 * to, 2 * (states - to) - 1) - place));
        }
    }
    folded_ = bent < straight;
    width_ = as_size(std::min(straight, bent));
    if (width_ < 4) width_ = width_ <= 2 ? 2 : 4;
    if (width_ <= kWidest) upper_.reserve(states_ * (width_ + 2));
}

void Band::end_row(std::size_t place, double leak, double b) {
    double* const out = &upper_[place * (width_ + 2)];
    if (width_ == 2) return eliminate_row<2>(2, row_, leak, b, out);
    if (width_ == 4) return eliminate_row<4>(4, row_, leak, b, out);
    eliminate_row<kWidest>(width_, row_, leak, b, out);
}

void Band::finish(double* x) {
    const std::size_t stride = width_ + 2;
    for (std::size_t place = states_; place-- > 0;) {
        double* const row = &upper_[place * stride];
        double sum = row[0];
        for (std::size_t i = std::min(width_, states_ - 1 - place); i > 0; --i) {
            sum += row[1 + i] * row[i * stride];
        }
        x[state_at(place)] = row[0] = unless_faint(sum, kFaintValue);
    }
}

}  // namespace bu
