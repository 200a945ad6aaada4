#pragma once

#include <array>
#include <memory>
#include <vector>

#include "engine/agent.hpp"
#include "engine/model.hpp"

// Models and algorithms for the programs that use the engine without Python.
namespace bu {

// Each cell has four equally likely random outcomes. One in 50 of them terminates.
class RandomModel {
  public:
    RandomModel(int states, int actions, int horizon)
        : terminated_(new bool[4 * as_size(states * actions)]),
          start_(as_size(states), 1.0 / states) {
        for (int cell = 0; cell <= states * actions; ++cell) first_.push_back(4 * cell);
        for (int outcome = 0; outcome < first_.back(); ++outcome) {
            const Key key = Key(0) / outcome;
            probability_.push_back(0.25);
            next_state_.push_back(static_cast<int>((key / 0).uniform() * states));
            reward_.push_back((key / 1).uniform());
            terminated_[as_size(outcome)] = (key / 2).uniform() < 0.02;
        }
        const Outcomes outcomes{first_.data(), probability_.data(), next_state_.data(),
                                reward_.data(), terminated_.get()};
        model = std::make_unique<Model>(states, actions, horizon, false, outcomes, start_.data());
    }

    Task task(bool stage_dependent) const {
        const Task::Rewards rewards{{0, 1}, {0, 1}, 1.0 * model->horizon};
        return {
            model->states, model->actions, model->horizon, stage_dependent, rewards, true, {}, {}};
    }

    std::unique_ptr<Model> model;

  private:
    std::vector<std::int64_t> first_;
    std::vector<std::int32_t> next_state_;
    std::vector<double> probability_, reward_;
    std::unique_ptr<bool[]> terminated_;
    std::vector<double> start_;
};

inline constexpr std::array kBackups{"sample",    "incremental", "fitted", "exact", "practical",
                                     "hoeffding", "bernstein",   "rlsvi",  "psrl"};

// The paper's settings. Each backup reads those that it has.
inline Recipe paper_recipe(const char* backup) {
    Recipe recipe{backup, {}};
    recipe.settings = {{"tail", 0.15},     {"rising", 0},        {"samples", 64},
                       {"prior_count", 1}, {"pseudo_reward", 1}, {"reward_prior", 1}};
    if (recipe.backup != "exact") recipe.settings["delta"] = 0.05;
    return recipe;
}

}  // namespace bu
