#pragma once

#include <cstdint>

#include "support/numbers.hpp"

namespace bu {

// The outcomes seen, in compressed rows: each state of each layer has its tried pairs, in order of
// action, and each pair its atoms, in order of next state. The arrays belong to the caller.
//
// An array of values has one entry more than there are states: a 0, where termination leads.
struct Sample {
    int states, actions, horizon;
    double discount;
    bool stage_dependent, allowed_by_step;
    const std::int64_t* first_pair;  // (layers * S + 1)
    const std::int32_t* action;      // (pairs)
    const std::int64_t* first_atom;  // (pairs + 1)
    const std::int32_t* next;        // (atoms)
    const double* reward;
    const double* count;
    const double* final_values;  // (S)
    const bool* allowed;         // (S, A) or (H, S, A)

    struct Range {
        std::int64_t first, end;
    };
    Range pairs(int step, int state) const {
        const auto* const at = first_pair + row(stage_dependent ? step : 0, state);
        return {at[0], at[1]};
    }
    Range atoms(std::int64_t pair) const { return {first_atom[pair], first_atom[pair + 1]}; }
    std::int64_t pair_count() const { return pairs(horizon - 1, states - 1).end; }
    std::int64_t atom_count() const { return first_atom[pair_count()]; }

    std::size_t row(int step, int state) const {
        return as_size(step) * as_size(states) + as_size(state);
    }
    bool allows(int step, int state, int choice) const {
        return allowed[row(allowed_by_step ? step : 0, state) * as_size(actions) + as_size(choice)];
    }

    // States in one thread's piece of a step, so that it holds about this much work.
    int part_size(std::int64_t atoms_a_part) const {
        const std::int64_t layers = stage_dependent ? horizon : 1;
        const std::int64_t parts = (atom_count() / layers + states) / atoms_a_part + 1;
        return static_cast<int>((states - 1) / parts + 1);
    }
};

// One action for each step and state, or shares of actions. With neither, the best action is taken.
struct PolicyTable {
    const std::int32_t* actions;  // (H, S)
    const double* shares;         // (H, S, A)

    bool is_greedy() const { return !actions && !shares; }

    // Calls take(action, its pair or -1 if it is untried, share) for each that may be taken.
    template <class Take>
    void for_each(const Sample& sample, int step, int state, const Take& take) const {
        const std::size_t row = sample.row(step, state);
        const int first = actions ? actions[row] : 0, last = actions ? first : sample.actions - 1;
        auto [pair, end] = sample.pairs(step, state);
        for (int action = first; action <= last; ++action) {
            const double share = shares ? shares[row * as_size(sample.actions) + as_size(action)]
                                        : actions || sample.allows(step, state, action);
            if (share == 0) continue;
            while (pair < end && sample.action[pair] < action) ++pair;
            take(action, pair < end && sample.action[pair] == action ? pair : -1, share);
        }
    }
};

}  // namespace bu
