#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "engine/evaluate.hpp"
#include "engine/masks.hpp"
#include "engine/planner.hpp"

namespace bu {

// Evidence, and the plan last made from it. Draws are keyed by the seed and the plan's number, so
// the evidence, the masks and `Progress` are all of an agent's state.
class Agent {
  public:
    struct Progress {
        std::int64_t plans = 0;
        std::int64_t episodes = 0;          // transitions seen at step 0
        std::int64_t planned_episodes = 0;  // those of them that the last plan had
        std::map<int, std::int64_t> starts;
    };

    Agent(Task task, Recipe recipe, std::uint64_t seed, MakePlanner make_planner);
    Agent(const Agent&) = delete;

    const Task task;
    const Key key;
    const MakePlanner make_planner;
    Evidence evidence;
    Progress progress;

    const Packed& packed() const { return packed_; }
    const Masks& masks() const { return masks_; }

    void observe(const Transition& transition);
    void observe(const std::vector<Transition>& batch);

    // A mask takes effect at once: the last plan is redone with it, on the same evidence and draws.
    void forbid(int step, int state, std::vector<int> actions);

    // Hands all the evidence to the next plan.
    void commit(int threads);
    void plan(Team& team);

    // Whether `policy_for(step)` has work to do.
    bool must_plan(int step) const { return !solved_ || (step == 0 && evidence.has_new_data()); }

    // The policy to act on at `step`. An episode begins by planning on any new evidence.
    PolicyView policy_for(int step, Team& team);

    // The last plan. An interrupted or a loaded one is computed here.
    PolicyView policy(Team& team);
    PolicyView solved_policy() const {
        return {policy_.data(), as_size(task.tiling.padded_states())};
    }
    void fill_q_values(double* q_values, Team& team);

    // For a forked child, where the thread that was using this agent no longer exists.
    void abandon_planner();

  private:
    void count_start(const Transition& transition);
    void begin_plan(int threads);
    void solve(double* q_values, Team& team);

    const Recipe recipe_;
    Packed packed_;
    Masks masks_;
    std::unique_ptr<Planner> planner_;
    Buffer<std::int32_t> policy_;
    bool committed_ = false;  // false before the first commit, and after one that ran out of memory
    bool solved_ = false;
};

}  // namespace bu
