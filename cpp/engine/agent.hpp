#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "engine/evaluate.hpp"
#include "engine/masks.hpp"
#include "engine/planner.hpp"
#include "engine/q_table.hpp"
#include "engine/replanning.hpp"

namespace bu {

// Evidence, and the plan last made from it. Draws are keyed by the seed and the plan's number, so
// the evidence, the masks, `Progress` and any `QTable` are all of an agent's state.
class Agent {
  public:
    struct Progress {
        std::int64_t plans = 0;
        std::int64_t episodes = 0;          // transitions seen at step 0
        std::int64_t planned_episodes = 0;  // those of them that the last plan had
        std::map<int, std::int64_t> starts;
        StepClock clock;
        int position = -1;  // where the last transition led, unless it terminated
        // With an infinite horizon: the values that the last plan began from, and the last that any
        // ended with.
        std::vector<double> start_values, settled_values;
    };

    Agent(Task task, Recipe recipe, std::uint64_t seed, MakePlanner make_planner);
    Agent(const Agent&) = delete;

    const Task task;
    const Key key;
    const MakePlanner make_planner;
    Evidence evidence;
    Progress progress;
    std::optional<QTable> q_table;  // for Q-learning alone

    const Packed& packed() const { return packed_; }
    const Masks& masks() const { return masks_; }

    void observe(const Transition& transition);
    void observe(const std::vector<Transition>& batch);

    // A mask takes effect at once: the last plan is redone with it, on the same evidence and draws.
    void forbid(int step, int state, std::vector<int> actions);

    // Hands all the evidence to the next plan.
    void commit(int threads);
    void plan(Team& team);

    // Whether `policy_for` has work to do.
    bool must_plan(int step, int state) const { return !solved_ || is_stale(step, state); }

    // The policy to act on here. An episode begins by planning on any new evidence, and with no
    // end `Replanning` says when to.
    PolicyView policy_for(int step, int state, Team& team);
    int solved_action(int step, int state) const { return solved_policy()[task.row(step)][state]; }

    // The last plan. An interrupted or a loaded one is computed here.
    PolicyView policy(Team& team);
    PolicyView solved_policy() const {
        return {policy_.data(), as_size(task.tiling.padded_states())};
    }
    void fill_q_values(double* q_values, Team& team);

    // For a forked child, where the thread that was using this agent no longer exists.
    void abandon_planner();

  private:
    void count_step(const Transition& transition);
    bool is_stale(int step, int state) const;
    void begin_plan(int threads);
    void solve(double* q_values, Team& team);

    const Recipe recipe_;
    const bool lazy_;
    const Replanning replanning_;
    Packed packed_;
    Masks masks_;
    std::unique_ptr<Planner> planner_;
    Buffer<std::int32_t> policy_;
    bool committed_ = false;  // false before the first commit, and after one that ran out of memory
    bool solved_ = false;
};

}  // namespace bu
