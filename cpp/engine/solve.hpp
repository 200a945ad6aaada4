#pragma once

#include <cstdint>

#include "engine/model.hpp"
#include "support/team.hpp"

namespace bu {

// Fills the optimal values, (H + 1, S + 1), and the policy, (H, S). The first best action wins.
void solve(const Model& model, double* values, std::int32_t* policy, Team& team);

// Fills (H, S, A) from values of shape (H + 1, S + 1).
void fill_q_values(const Model& model, const double* values, double* q_values, Team& team);

}  // namespace bu
