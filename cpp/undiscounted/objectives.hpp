#pragma once

#include <optional>

#include "undiscounted/process.hpp"

// The optimum of each infinite-horizon objective, with a proved error.
namespace bu::undiscounted {

// A row from which a policy can go on for ever without losing, and bounds on its gain a step.
struct Cycle {
    Index row;
    double low, high;
};

// 1e-8, or less for rewards that are small in the user's units.
double default_tolerance(const Process& mdp);

// It is proved by MacQueen's bounds. Where rounding in large values spoils them, a second pass
// solves for a correction from the advantages, whose rounding grows only with differences.
Optimum solve_with_discount(const Process& mdp, double discount, double tolerance);

// Each state's gain in a multichain MDP, where termination pays 0 afterwards. It also fills the
// `relative` values.
Optimum solve_average(const Process& mdp, double tolerance, Reals& relative);

// What each row adds to its state's gain, or 0 where `error` could explain that.
Reals gain_changes(const Process& mdp, const Reals& gain, double error);

// The totals until termination, which are -infinity where every policy may lose for ever. Where
// they have no limit, the result is empty and `cycle` is set.
Optimum solve_total(const Process& mdp, double tolerance, std::optional<Cycle>& cycle);

}  // namespace bu::undiscounted
