#pragma once

#include <cstdint>
#include <vector>

#include "support/team.hpp"

// Puts a model's outcomes in the canonical order, so that equal models have equal bytes whatever
// their source.
namespace bu {

struct RawOutcome {
    std::int64_t next_state;
    double reward, probability;
    bool terminated;
};

// Sorts the outcomes of one state-action pair, merges equal ones and normalises the probabilities.
// With `mean_rewards`, outcomes that differ only in reward are merged too, at their mean reward.
void merge_pair(std::vector<RawOutcome>& outcomes, bool mean_rewards);

// Compressed rows to fill: pair `i` owns the entries from `first[i]` to `first[i + 1]`.
struct OutcomeArrays {
    std::int64_t* first;
    double* probability;
    std::int32_t* next_state;
    double* reward;
    bool* terminated;
};

// Outcomes in any order, whose pairs and next states are within range.
struct OutcomeList {
    std::size_t size;
    const std::int32_t* pair;
    const double* probability;
    const std::int32_t* next_state;
    const double* reward;
    const bool* terminated;
};

// The listed outcomes of a `live` pair count. An `ended` pair gets one outcome, which ends the
// episode, and any other pair gets none. Entering a `terminal` state ends the episode.
struct PairRoles {
    std::size_t pairs, states, actions;
    const bool *live, *ended, *terminal;
};

// Returns -1, or the first pair with an invalid number or with probabilities whose sum is further
// than `tolerance` from 1. `out` needs room for every listed outcome and every ended pair.
std::int64_t merge_outcomes(const OutcomeList& list, const PairRoles& roles, double tolerance,
                            const OutcomeArrays& out, Team& team);

}  // namespace bu
