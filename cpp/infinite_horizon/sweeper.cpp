#include "infinite_horizon/sweeper.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace bu {

Sweeper::Sweeper(const SparseMdp& mdp, double discount) : mdp_(mdp), discount_(discount) {
    const std::size_t states = as_size(mdp.states), padded = (states + 4) / 4 * 4;
    std::size_t lines = padded;
    for (std::size_t state = 0; state < states; ++state) {
        std::int64_t longest = 1;
        for (auto row = mdp.first_row[state]; row < mdp.first_row[state + 1]; ++row) {
            longest = std::max(longest, mdp.first[row + 1] - mdp.first[row]);
        }
        if (longest <= 4) continue;
        first_more_.resize(padded), more_.resize(padded);
        first_more_[state] = lines;
        lines += static_cast<std::size_t>(longest - 1) / 4;
    }
    lines_.reserve(lines + kAhead), term_.reserve(padded), next_.reserve(padded),
        sum_.reserve(padded);
    std::fill(&lines_[states], lines_.data() + padded, Line{});
}

void Sweeper::follow(int state, std::int64_t row) {
    const std::int64_t first = mdp_.first[row], size = mdp_.first[row + 1] - first;
    Line* line = &lines_[as_size(state)];
    for (std::int64_t done = 0; done < size; done += 4) {
        if (done > 0) line = done == 4 ? &lines_[first_more_[as_size(state)]] : line + 1;
        for (int slot = 0; slot < 4; ++slot) {
            const bool used = done + slot < size;
            const std::int64_t entry = used ? first + done + slot : first;
            line->weight[slot] = static_cast<float>(used * discount_ * mdp_.probability[entry]);
            line->successor[slot] = mdp_.successor[entry];
        }
    }
    if (!more_.empty()) more_[as_size(state)] = static_cast<int>((size - 1) / 4);
}

// The correction is the sum over k of (discount P)^k residuals, each term centred on 0.
double Sweeper::correct(const double* residuals, double centre, double radius, double aim,
                        double slowest, double* values, Team& team) {
    constexpr std::size_t kPart = 4096;
    constexpr int kWindow = 8;
    const std::size_t states = as_size(mdp_.states), padded = (states + 4) / 4 * 4;
    const double per_radius = 1 / radius;
    for (std::size_t state = 0; state < padded; ++state) {
        sum_[state] = term_[state] =
            state < states ? static_cast<float>((residuals[state] - centre) * per_radius) : 0;
    }
    const int parts = static_cast<int>((padded - 1) / kPart + 1);
    std::vector<Four> lows(as_size(parts)), highs(as_size(parts));
    std::vector<double> radii{1};
    float shift = 0;
    const auto sweep = [&, lines = lines_.data(), sum = sum_.data()](int part, int) {
        const float* const term = term_.data();
        float* const next = next_.data();
        const auto weigh = [term](const Line& line) {
            const std::int32_t* const to = line.successor;
            return line.weight * Four{term[to[0]], term[to[1]], term[to[2]], term[to[3]]};
        };
        const bool has_more = !more_.empty();
        const Four offset = Four{} + shift;
        Four low = Four{} + 4, high = -low;
        const std::size_t end = std::min(as_size(part + 1) * kPart, padded);
        for (std::size_t at = as_size(part) * kPart; at < end; at += 4) {
            __builtin_prefetch(lines + at + kAhead), __builtin_prefetch(lines + at + kAhead + 2);
            Four rows[4];
            for (std::size_t i = 0; i < 4; ++i) rows[i] = weigh(lines[at + i]);
            for (std::size_t i = 0; has_more && i < 4; ++i) {
                const Line* const more = lines + first_more_[at + i];
                for (int line = 0; line < more_[at + i]; ++line) rows[i] += weigh(more[line]);
            }
            const auto fold = [](Four a, Four b) {
                return Four{a[0], a[2], b[0], b[2]} + Four{a[1], a[3], b[1], b[3]};
            };
            Four means = fold(fold(rows[0], rows[1]), fold(rows[2], rows[3])) - offset, sums;
            if (at + 4 > states) {
                for (std::size_t i = states - at; i < 4; ++i) means[i] = 0;  // the end, and padding
            }
            low = means < low ? means : low, high = means > high ? means : high;
            std::memcpy(&sums, sum + at, sizeof sums);
            sums += means;
            std::memcpy(sum + at, &sums, sizeof sums);
            std::memcpy(next + at, &means, sizeof means);
        }
        lows[as_size(part)] = low, highs[as_size(part)] = high;
    };
    double rate = 0;
    while (radii.back() > aim * per_radius && rate <= slowest) {
        team.for_each(parts, sweep);
        team.poll();
        std::swap(term_, next_);
        float low = 0, high = 0;
        for (std::size_t part = 0; part < as_size(parts); ++part) {
            for (int i = 0; i < 4; ++i) {
                low = std::min(low, lows[part][i]), high = std::max(high, highs[part][i]);
            }
        }
        shift = mdp_.ends ? 0 : static_cast<float>(discount_) * (low + high) / 2;
        radii.push_back(mdp_.ends ? std::max(high, -low) : (high - low) / 2);
        // Square roots round alike everywhere, and pow does not.
        if (radii.size() > kWindow) {
            rate = std::sqrt(std::sqrt(std::sqrt(radii.back() / radii.end()[-kWindow - 1])));
        }
    }
    for (std::size_t state = 0; state < states; ++state) values[state] += radius * sum_[state];
    return rate;
}

}  // namespace bu
