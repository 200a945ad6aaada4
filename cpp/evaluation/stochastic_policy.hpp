#pragma once

#include "engine/model.hpp"
#include "support/team.hpp"

namespace bu {

// Fills the values, (H + 1, S + 1), of a policy given as shares of actions, (H, S, A).
void evaluate_shares(const Model& model, const double* shares, double* values, Team& team);

}  // namespace bu
