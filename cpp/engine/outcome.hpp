#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "support/numbers.hpp"
#include "support/span.hpp"

namespace bu {

struct Transition {
    int step, state, action;
    double reward;
    int next_state;
    bool terminated;
};

// One thing that can follow a state and an action. Its weight is in visits.
struct Outcome {
    double reward, weight;
    std::int32_t next_state;
    bool terminated;
};

struct SeenOutcome : Outcome {
    double successes;  // of PSRL's coins
};

inline double total_weight(Span<SeenOutcome> outcomes) {
    double total = 0;
    for (const Outcome& outcome : outcomes) total += outcome.weight;
    return total;
}

// The lowest and the greatest, or infinities the wrong way round where all the outcomes terminate.
inline std::pair<double, double> continuing_rewards(Span<SeenOutcome> outcomes) {
    double least = kInfinity, most = -kInfinity;
    for (const Outcome& outcome : outcomes) {
        if (outcome.terminated) continue;
        least = std::min(least, outcome.reward);
        most = std::max(most, outcome.reward);
    }
    return {least, most};
}

// A view of what is known of one state-action pair. Its outcomes are the atoms of its posterior.
struct PairEvidence {
    int index = 0;  // state * A + action
    Span<Outcome> pseudo_counts;
    double pseudo_weight = 0;
    Span<SeenOutcome> seen;

    std::size_t atoms() const { return pseudo_counts.size() + seen.size(); }

    double seen_weight() const { return total_weight(seen); }
    double weight() const { return pseudo_weight + seen_weight(); }

    // Pseudo-counts come first, so that they keep their numbers as more is seen.
    template <class Visit>
    void for_each_atom(const Visit& visit) const {
        for (const Outcome& outcome : pseudo_counts) visit(outcome);
        for (const Outcome& outcome : seen) visit(outcome);
    }
};

}  // namespace bu
