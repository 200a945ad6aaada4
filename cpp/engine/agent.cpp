#include "engine/agent.hpp"

#include <utility>

#include "support/no_fork.hpp"

namespace bu {

Agent::Agent(Task told, Recipe recipe, std::uint64_t seed, MakePlanner make_planner)
    : task(std::move(told)),
      key(seed),
      make_planner(make_planner),
      evidence(task, key / Purpose::rewards),
      recipe_(std::move(recipe)),
      lazy_(recipe_.lazy && !task.forgets()),
      replanning_(task, evidence, recipe_.backup),
      packed_(task),
      masks_(task),
      planner_(make_planner(task, recipe_, key)),
      policy_(as_size(task.horizon) * as_size(task.tiling.padded_states())) {
    if (recipe_.backup == Recipe::Backup::q_learning) q_table.emplace(task, recipe_);
}

void Agent::observe(const Transition& transition) {
    task.forgets() ? evidence.add_fading({&transition, 1}, progress.clock.steps)
                   : evidence.add(transition);
    if (q_table) q_table->add({&transition, 1});
    ++progress.clock.steps;
    count_step(transition);
}

void Agent::observe(const std::vector<Transition>& batch) {
    const NoFork all_or_nothing;
    task.forgets() ? evidence.add_fading({batch.data(), batch.size()}, progress.clock.steps)
                   : evidence.add(batch);
    if (q_table) q_table->add({batch.data(), batch.size()});
    progress.clock.steps += static_cast<std::int64_t>(batch.size());
    for (const Transition& transition : batch) count_step(transition);
}

void Agent::count_step(const Transition& transition) {
    replanning_.note(transition, progress.clock);
    progress.position = transition.terminated ? -1 : transition.next_state;
    if (transition.step != 0) return;
    ++progress.episodes;
    ++progress.starts[transition.state];
}

void Agent::forbid(int step, int state, std::vector<int> actions) {
    if (masks_.set(task.row(step), state, std::move(actions))) solved_ = false;
}

void Agent::commit(int threads) {
    if (task.tiling.tiles < 4) threads = 1;
    solved_ = false;
    // Sums of faded weights round, so catching up would leave a trace of the history.
    if (std::exchange(committed_, false) && !evidence.has_new_pseudo_counts() && !task.forgets()) {
        packed_.catch_up(evidence, threads);
    } else {
        packed_.pack(evidence, Scope::latest, threads);
    }
    evidence.commit();
    committed_ = true;
}

void Agent::plan(Team& team) {
    begin_plan(team.threads());
    solve(nullptr, team);
}

bool Agent::is_stale(int step, int state) const {
    if (!task.objective.infinite) {
        if (step != 0 || !evidence.has_new_data()) return false;
        return !lazy_ || progress.plans == 0 || replanning_.has_grown(progress.clock);
    }
    return replanning_.is_due(state, solved_action(step, state), progress.clock);
}

PolicyView Agent::policy_for(int step, int state, Team& team) {
    if (task.objective.infinite) policy(team);  // its action decides whether it is stale
    if (is_stale(step, state)) plan(team);
    return policy(team);
}

PolicyView Agent::policy(Team& team) {
    if (!solved_) solve(nullptr, team);
    return solved_policy();
}

void Agent::fill_q_values(double* q_values, Team& team) { solve(q_values, team); }

void Agent::abandon_planner() {
    static_cast<void>(planner_.release());  // its scratch may be half resized, so it is leaked
    planner_ = make_planner(task, recipe_, key);
    solved_ = false;
}

void Agent::begin_plan(int threads) {
    const NoFork all_or_nothing;
    commit(threads);
    if (q_table) q_table->catch_up(progress.episodes + 1, masks_);
    ++progress.plans;
    progress.planned_episodes = progress.episodes;
    progress.clock.begin_plan();
    progress.start_values = progress.settled_values;
}

void Agent::solve(double* q_values, Team& team) {
    if (progress.plans == 0 || !committed_) begin_plan(team.threads());
    const Key draws = key / Purpose::plan / progress.plans;
    PlanRequest request{evidence, Scope::planned, packed_, draws, progress.planned_episodes,
                        team,     policy_.data()};
    request.masks = &masks_;
    request.q_table = q_table ? &*q_table : nullptr;
    request.q_values = q_values;
    request.steps = progress.clock.planned_steps;
    request.lazy = lazy_;
    request.start = &progress.start_values;
    request.settled = &progress.settled_values;
    planner_->plan(request);
    solved_ = true;
}

}  // namespace bu
