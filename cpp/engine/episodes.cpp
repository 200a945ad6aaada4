#include "engine/episodes.hpp"

#include "engine/discounting.hpp"
#include "engine/regret.hpp"
#include "support/no_fork.hpp"

namespace bu {
namespace {

double play_episode(const Model& model, PolicyView policy, int state, Key draws, Agent& agent) {
    const NoFork whole_episode;
    const Outcomes& outcomes = model.outcomes;
    const Objective& objective = agent.task.objective;
    double total = 0, discount = 1;
    for (int step = 0; step < model.horizon; ++step) {
        const int action = policy[step][state];
        const auto outcome =
            model.draw_outcome(model.pair(step, state, action), (draws / step).uniform());
        agent.observe({step, state, action, outcomes.reward[outcome], outcomes.next_state[outcome],
                       outcomes.terminated[outcome]});
        total += discount * outcomes.reward[outcome];
        if (outcomes.terminated[outcome]) return total;
        state = outcomes.next_state[outcome];
        discount *= objective.discount;
    }
    if (objective.final_values.empty()) return total;
    return total + discount * objective.final_values[as_size(state)];
}

// A policy's value from a start, where there is a discount or there are final values.
class DiscountedEvaluator {
  public:
    DiscountedEvaluator(const Model& model, const Objective& objective)
        : model_(model),
          discount_(objective.discount),
          actions_(as_size(model.horizon) * as_size(model.states)),
          values_(as_size(model.horizon + 1) * as_size(model.states + 1), 0) {
        std::copy(objective.final_values.begin(), objective.final_values.end(),
                  values_.end() - (model.states + 1));
    }

    double operator()(PolicyView policy, int start, Team& team) {
        policy.copy(model_.horizon, model_.states, actions_.data());
        fill_discounted_values(model_, discount_, {actions_.data(), nullptr}, values_.data(), team);
        return values_[as_size(start)];
    }

  private:
    const Model& model_;
    double discount_;
    std::vector<std::int32_t> actions_;
    std::vector<double> values_;
};

}  // namespace

void play(const Model& model, const double* optimal, Agent& agent, std::int64_t episodes,
          const EpisodeLog& log, Team& team) {
    RegretWriter regret(model, optimal, log.regret + *log.finished, team);
    std::optional<DiscountedEvaluator> discounted;
    if (const Objective& aim = agent.task.objective;
        aim.discount != 1 || !aim.final_values.empty()) {
        discounted.emplace(model, aim);
    }
    try {
        for (std::int64_t& episode = *log.finished; episode < episodes; ++episode) {
            const Key draws = agent.key / Purpose::world / agent.progress.episodes;
            const int start = model.draw_start(draws.uniform());
            const PolicyView policy = agent.policy_for(0, start, team);
            if (discounted) {
                log.regret[episode] = optimal[start] - (*discounted)(policy, start, team);
            } else {
                regret.add(policy, start);
            }
            log.returns[episode] = play_episode(model, policy, start, draws, agent);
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
        const Key draws = agent.key / Purpose::world / agent.progress.clock.steps;
        const bool begins = agent.progress.position < 0;
        const int state = begins ? model.draw_start(draws.uniform()) : agent.progress.position;
        const int step = begins ? 0 : 1, action = agent.policy_for(step, state, team)[0][state];
        const std::size_t pair = model.pair(0, state, action);
        const auto outcome = model.draw_outcome(pair, (draws / 0).uniform());
        const bool ends = outcomes.terminated[outcome];
        const NoFork whole_step;
        agent.observe(
            {step, state, action, outcomes.reward[outcome], outcomes.next_state[outcome], ends});
        log.pairs[done] = static_cast<double>(pair);
        log.rewards[done] = outcomes.reward[outcome];
    }
}

}  // namespace bu
