#include "engine/episodes.hpp"

#include "engine/regret.hpp"
#include "support/no_fork.hpp"

namespace bu {
namespace {

double play_episode(const Model& model, PolicyView policy, int state, Key world, Agent& agent) {
    const NoFork whole_episode;
    const Outcomes& outcomes = model.outcomes;
    double total = 0;
    for (int step = 0; step < model.horizon; ++step) {
        const int action = policy[step][state];
        const auto outcome =
            model.draw_outcome(model.cell(step, state, action), (world / step).uniform());
        agent.observe({step, state, action, outcomes.reward[outcome], outcomes.next_state[outcome],
                       outcomes.terminated[outcome]});
        total += outcomes.reward[outcome];
        if (outcomes.terminated[outcome]) break;
        state = outcomes.next_state[outcome];
    }
    return total;
}

}  // namespace

void play(const Model& model, const double* optimal, Agent& agent, std::int64_t episodes,
          const EpisodeLog& log, Team& team) {
    RegretWriter regret(model, optimal, log.regret + *log.finished, team);
    try {
        for (std::int64_t& episode = *log.finished; episode < episodes; ++episode) {
            const Key world = agent.key / Purpose::world / agent.progress.episodes;
            const int start = model.draw_start(world.uniform());
            const PolicyView policy = agent.policy_for(0, team);
            regret.add(policy, start);
            log.returns[episode] = play_episode(model, policy, start, world, agent);
        }
    } catch (...) {
        regret.flush();
        throw;
    }
    regret.flush();
}

}  // namespace bu
