#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "engine/counts.hpp"
#include "support/key.hpp"
#include "support/team.hpp"

namespace bu {

// One backward induction over an agent's planned data. The same request gives the same plan.
struct PlanRequest {
    const Counts& counts;
    Key key;
    std::int64_t episodes;  // how many had begun when the data was committed
    Team& team;
    std::int32_t* policy;  // (H, padded states): written, or read if `follow_policy`
    bool follow_policy = false;
    bool random_ties = true;
    double* q_values = nullptr;  // (H, S, A), where wanted
    float* gaps = nullptr;       // (V - U) / scale for the steps below, S entries each
    int first_gap_step = 0, end_gap_step = 0;
};

class Planner {
  public:
    virtual ~Planner() = default;
    virtual void plan(const PlanRequest& request) = 0;
};

// Which backup to plan with, and its settings by name.
struct Recipe {
    std::string backup;
    std::map<std::string, std::optional<double>> settings;

    // For the "custom" backup: fills Q, (S, A), from the next step's values, (S,).
    std::function<void(int step, const double* next, double* q)> custom = nullptr;

    double operator[](const std::string& name) const { return find(name).value(); }
    std::optional<double> find(const std::string& name) const {
        return settings.count(name) != 0 ? settings.at(name) : std::nullopt;
    }
};

}  // namespace bu
