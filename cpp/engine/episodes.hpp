#pragma once

#include <cstdint>

#include "engine/agent.hpp"
#include "engine/model.hpp"

namespace bu {

struct EpisodeLog {
    double* regret;
    double* returns;
    std::int64_t* finished;  // counts up, so it is right even after an interruption
};

// Lets the agent play episodes on the model. `optimal` holds V* at step 0. The model's draws are
// keyed by the agent's seed and its count of episodes, so a run may be split anywhere.
void play(const Model& model, const double* optimal, Agent& agent, std::int64_t episodes,
          const EpisodeLog& log, Team& team);

struct StepLog {
    double* pairs;  // state * A + action, where the caller will put the regret
    double* rewards;
    std::int64_t* finished;
};

// Lets the agent take steps on a model with an infinite horizon, from where it stands. After a
// termination it starts again.
void walk(const Model& model, Agent& agent, std::int64_t steps, const StepLog& log, Team& team);

}  // namespace bu
