#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/packed.hpp"
#include "engine/recipe.hpp"
#include "support/key.hpp"
#include "support/team.hpp"

namespace bu {

class Masks;
class QTable;

// One backward induction over some evidence. The same request gives the same plan.
struct PlanRequest {
    const Evidence& evidence;
    Scope scope;
    const Packed& packed;  // the same evidence; only vectorised backups and schedules read it
    Key key;
    std::int64_t episodes;  // how many had begun when the evidence was committed
    Team& team;
    std::int32_t* policy;          // (H, padded states), to be written
    const Masks* masks = nullptr;  // where some actions may be forbidden
    const QTable* q_table = nullptr;
    bool random_ties = true;
    double* q_values = nullptr;  // (H, S, A), where wanted
    std::int64_t steps = 0;      // how many had been seen when the evidence was committed
    bool lazy = false;           // see Recipe::lazy

    // With an infinite horizon.
    const std::vector<double>* start = nullptr;  // the values to begin from, if there are some
    std::vector<double>* settled = nullptr;      // where to leave those that it ends with
};

class Planner {
  public:
    virtual ~Planner() = default;
    virtual void plan(const PlanRequest& request) = 0;
};

// The engine is handed its planners, so it knows nothing of formulas or instruction sets.
using MakePlanner = std::unique_ptr<Planner> (*)(const Task& task, const Recipe& recipe, Key key);

}  // namespace bu
