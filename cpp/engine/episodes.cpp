#include "engine/episodes.hpp"

#include "engine/regret.hpp"
#include "support/no_fork.hpp"

namespace bu {
namespace {

double play_episode(const Model& model, PolicyView policy, int state, Key world, Agent& agent) {
    const NoFork whole_episode;
    const Outcomes& outcomes = model.outcomes;
    const Objective& objective = agent.task.objective;
    double total = 0, worth = 1;
    for (int step = 0; step < model.horizon; ++step) {
        const int action = policy[step][state];
        const auto outcome =
            model.draw_outcome(model.cell(step, state, action), (world / step).uniform());
        agent.observe({step, state, action, outcomes.reward[outcome], outcomes.next_state[outcome],
                       outcomes.terminated[outcome]});
        total += worth * outcomes.reward[outcome];
        if (outcomes.terminated[outcome]) return total;
        state = outcomes.next_state[outcome];
        worth *= objective.discount;
    }
    if (objective.final_values.empty()) return total;
    return total + worth * objective.final_values[as_size(state)];
}

}  // namespace

void play(const Model& model, const double* optimal, Agent& agent, std::int64_t episodes,
          const EpisodeLog& log, Team& team) {
    RegretWriter regret(model, optimal, log.regret + *log.finished, team);
    try {
        for (std::int64_t& episode = *log.finished; episode < episodes; ++episode) {
            const Key world = agent.key / Purpose::world / agent.progress.episodes;
            const int start = model.draw_start(world.uniform());
            const PolicyView policy = agent.policy_for(0, start, team);
            regret.add(policy, start);
            log.returns[episode] = play_episode(model, policy, start, world, agent);
        }
    } catch (...) {
        regret.flush();
        throw;
    }
    regret.flush();
}

void walk(const Model& model, Agent& agent, std::int64_t steps, const StepLog& log, Team& team) {
    const Outcomes& outcomes = model.outcomes;
    for (std::int64_t& done = *log.finished; done < steps; ++done) {
        if (done % 256 == 255) team.poll();
        const Key world = agent.key / Purpose::world / agent.progress.clock.steps;
        const bool begins = *log.state < 0;
        const int state = begins ? model.draw_start(world.uniform()) : static_cast<int>(*log.state);
        const int step = begins ? 0 : 1, action = agent.policy_for(step, state, team)[0][state];
        const std::size_t cell = model.cell(0, state, action);
        const auto outcome = model.draw_outcome(cell, (world / 0).uniform());
        const bool ends = outcomes.terminated[outcome];
        const NoFork whole_step;
        agent.observe(
            {step, state, action, outcomes.reward[outcome], outcomes.next_state[outcome], ends});
        log.cells[done] = static_cast<double>(cell);
        log.rewards[done] = outcomes.reward[outcome];
        *log.state = ends ? -1 : outcomes.next_state[outcome];
    }
}

}  // namespace bu
