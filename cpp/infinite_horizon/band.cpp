#include "infinite_horizon/band.hpp"

#include <cmath>
#include <utility>

namespace bu {
namespace {

// What fades along a chain would end among the subnormal numbers, which are very slow.
double flushed(double x, double least) { return std::abs(x) < least ? 0 : x; }

constexpr double kLeastWeight = 1e-100, kLeastValue = 1e-300;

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
    out[0] = flushed(b * per_pivot, kLeastValue), out[1] = leak * per_pivot;
    for (std::size_t i = 1; i <= width; ++i) {
        out[1 + i] = flushed(row[width + i] * per_pivot, kLeastWeight);
    }
}

}  // namespace

Band::Band(const SparseMdp& mdp) : states_(as_size(mdp.states)) {
    const int states = mdp.states, widest = static_cast<int>(kWidest);
    int straight = 0, bent = 0;
    for (int state = 0; state < states && std::min(straight, bent) <= widest; ++state) {
        const int place = static_cast<int>(folded(as_size(state)));
        const std::int64_t last = mdp.first[mdp.first_row[state + 1]];
        for (auto entry = mdp.first[mdp.first_row[state]]; entry < last; ++entry) {
            const int to = mdp.successor[entry] == states ? state : mdp.successor[entry];
            straight = std::max(straight, std::abs(to - state));
            bent = std::max(bent, std::abs(std::min(2 * to, 2 * (states - to) - 1) - place));
        }
    }
    folded_ = bent < straight;
    set_width(as_size(std::min(straight, bent)));
}

void Band::try_order(const SparseMdp& mdp, std::vector<std::size_t> order) {
    std::vector<std::size_t> places(states_);
    for (std::size_t place = 0; place < states_; ++place) places[order[place]] = place;
    std::size_t width = 0;
    for (std::size_t state = 0; state < states_; ++state) {
        const std::int64_t last = mdp.first[mdp.first_row[state + 1]];
        for (auto entry = mdp.first[mdp.first_row[state]]; entry < last; ++entry) {
            const std::size_t to = as_size(mdp.successor[entry]);
            if (to == states_) continue;
            const auto [low, high] = std::minmax(places[state], places[to]);
            width = std::max(width, high - low);
        }
        if (width > kWidest) return;
    }
    order_ = std::move(order), places_ = std::move(places);
    set_width(width);
}

void Band::set_width(std::size_t width) {
    width_ = width <= 2 ? 2 : std::max<std::size_t>(width, 4);
    if (width_ <= kWidest) upper_.reserve(states_ * (width_ + 2));
}

double Band::end_row(std::size_t place, double leak, double b) {
    double* const out = &upper_[place * (width_ + 2)];
    if (width_ == 2) {
        eliminate_row<2>(2, row_, leak, b, out);
    } else if (width_ == 4) {
        eliminate_row<4>(4, row_, leak, b, out);
    } else {
        eliminate_row<kWidest>(width_, row_, leak, b, out);
    }
    return out[0];
}

void Band::finish(double* x) {
    const std::size_t stride = width_ + 2;
    for (std::size_t place = states_; place-- > 0;) {
        double* const row = &upper_[place * stride];
        double sum = row[0];
        for (std::size_t i = std::min(width_, states_ - 1 - place); i > 0; --i) {
            sum += row[1 + i] * row[i * stride];
        }
        x[state_at(place)] = row[0] = flushed(sum, kLeastValue);
    }
}

}  // namespace bu
