#pragma once

#include <cstdint>

#include "engine/model.hpp"
#include "support/team.hpp"

namespace bu {

// Where a state's action comes from at each step. Exactly one is set.
struct Acting {
    const std::int32_t* actions;  // (H, S)
    const double* shares;         // (H, S, A)
};

// A policy's values with a discount and final values. The last row of `values`, (H + 1, S + 1),
// holds those, and its last column holds 0.
void fill_discounted_values(const Model& model, double discount, Acting acting, double* values,
                            Team& team);

}  // namespace bu
