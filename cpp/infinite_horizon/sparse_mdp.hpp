#pragma once

#include <algorithm>
#include <cstdint>

#include "support/numbers.hpp"
#include "support/team.hpp"

namespace bu {

// An infinite-horizon MDP in compressed rows: a row is a state-action pair, and an entry an
// outcome. The successor `states` stands for termination. The arrays belong to the caller.
struct SparseMdp {
    int states;
    bool ends;  // whether an entry may terminate
    const std::int64_t* first_row;
    const std::int64_t* first;
    const double* probability;
    const std::int32_t* successor;
    const double* reward;  // of each row: -infinity for an empty one

    std::int64_t rows() const { return first_row[states]; }

    void prefetch(std::int64_t row) const {
        __builtin_prefetch(probability + first[row], 0, 0);
        __builtin_prefetch(probability + std::min(first[row] + 8, first[rows()]), 0, 0);
        __builtin_prefetch(successor + first[row], 0, 0);
    }

    double mean(std::int64_t row, const double* values) const {
        double even = 0, odd = 0;
        std::int64_t entry = first[row];
        if (first[row + 1] - entry == 4) {
            const double* const p = probability + entry;
            const std::int32_t* const to = successor + entry;
            return (p[0] * values[to[0]] + p[2] * values[to[2]]) +
                   (p[1] * values[to[1]] + p[3] * values[to[3]]);
        }
        for (const std::int64_t last = first[row + 1] - 1; entry < last; entry += 2) {
            even += probability[entry] * values[successor[entry]];
            odd += probability[entry + 1] * values[successor[entry + 1]];
        }
        if (entry < first[row + 1]) even += probability[entry] * values[successor[entry]];
        return even + odd;
    }
};

constexpr double kRoundoff = std::numeric_limits<double>::epsilon() / 2;

// Fills each row's mean reward, which is 0 where gains and losses cancel to within rounding.
// Returns how far a row's mean of values within [-1, 1] can be off: by rounding, and because its
// probabilities do not quite sum to 1.
double fill_mean_rewards(std::int64_t rows, const std::int64_t* first, const double* probability,
                         const double* reward, double* means);

// Fills each row's Q less its state's value, and a bound on the rounding in that. It works on
// differences of values, so the bound does not grow with their size. `values` ends with a 0.
void fill_advantages(const SparseMdp& mdp, const double* values, double discount,
                     double* advantages, double* slack, Team& team);

}  // namespace bu
