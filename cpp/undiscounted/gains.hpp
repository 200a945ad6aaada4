#pragma once

#include "undiscounted/process.hpp"

// The optimal gain, or reward a step, inside sets of states that cannot be left.
namespace bu::undiscounted {

// Bounds on each state's optimal gain, its relative value, and a row that earns `low`.
struct GainBounds {
    Reals low, high, values;
    Indices rows;

    double middle(Index state) const { return (low[state] + high[state]) / 2; }
    double error() const;  // how far a middle may be from the gain
};

// No row may leave its group, and each group must have just one end component.
GainBounds gains_of_groups(const Process& mdp, const Indices& group, double aim);

// For a policy that stays in these components. Other states get -infinity and the row -1.
GainBounds gains_of_components(const Process& mdp, const EndComponents& components,
                               bool quick = false);

}  // namespace bu::undiscounted
