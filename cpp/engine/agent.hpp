#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "engine/counts.hpp"
#include "engine/evaluate.hpp"
#include "engine/planner.hpp"
#include "engine/task.hpp"

namespace bu {

// Data, and the plan last made from it. Draws are keyed by the seed and the plan's number, so
// the counts and `Progress` are all of an agent's state.
class Agent {
  public:
    struct Progress {
        std::int64_t plans = 0;
        std::int64_t episodes = 0;          // transitions seen at step 0
        std::int64_t planned_episodes = 0;  // those of them that the last plan had
        std::map<int, std::int64_t> starts;
    };

    Agent(Task task, const Recipe& recipe, std::uint64_t seed);
    Agent(const Agent&) = delete;

    const Task task;
    const Key key;
    Counts counts;
    Progress progress;

    // Returns the transition if it is possible, and otherwise throws std::invalid_argument.
    Transition check(std::int64_t step, std::int64_t state, std::int64_t action, double reward,
                     std::int64_t next_state, bool terminated) const;
    void check_place(std::int64_t step, std::int64_t state) const;

    void observe(const Transition& transition);
    void observe(const std::vector<Transition>& batch);
    void plan(Team& team);

    // Whether `policy_for(step)` has work to do.
    bool must_plan(int step) const { return !solved_ || (step == 0 && counts.has_new_data()); }

    // The policy to act on at `step`. An episode begins by planning on any new data.
    PolicyView policy_for(int step, Team& team);

    // The last plan. An interrupted or a loaded one is computed here.
    PolicyView policy(Team& team);
    PolicyView solved_policy() const { return {policy_.data(), wide(task.tiling.padded_states())}; }
    void fill_q_values(double* q_values, Team& team);

  private:
    void note_start(const Transition& transition);
    void begin_plan(int threads);
    void solve(double* q_values, Team& team);

    std::unique_ptr<Planner> planner_;
    Buffer<std::int32_t> policy_;
    bool solved_ = false;
};

}  // namespace bu
