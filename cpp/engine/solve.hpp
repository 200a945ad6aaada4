#pragma once

#include <cstdint>

#include "engine/model.hpp"
#include "support/team.hpp"

namespace bu {

// Fills the optimal values, (H + 1, S + 1), and the policy, (H, S). The first best action wins.
// The last row of the values is given.
void solve(const Model& model, double discount, double* values, std::int32_t* policy, Team& team);

// Fills (H, S, A) from values of shape (H + 1, S + 1).
void fill_q_values(const Model& model, const double* values, double* q_values, Team& team);

}  // namespace bu
