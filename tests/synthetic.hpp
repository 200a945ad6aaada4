#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "engine/agent.hpp"
#include "engine/model.hpp"

// Models and algorithms for the programs that use the engine without Python.
namespace bu {

// Each pair has four equally likely random outcomes. One in 50 of them terminates.
class RandomModel {
  public:
    RandomModel(int states, int actions, int horizon)
        : terminated_(new bool[4 * as_size(states * actions)]),
          start_(as_size(states), 1.0 / states) {
        for (int pair = 0; pair <= states * actions; ++pair) first_.push_back(4 * pair);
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

inline constexpr std::pair<const char*, Recipe::Backup> kBackups[] = {
    {"sample", Recipe::Backup::sample},       {"incremental", Recipe::Backup::incremental},
    {"fitted", Recipe::Backup::fitted},       {"exact", Recipe::Backup::exact},
    {"practical", Recipe::Backup::practical}, {"hoeffding", Recipe::Backup::hoeffding},
    {"bernstein", Recipe::Backup::bernstein}, {"rlsvi", Recipe::Backup::rlsvi},
    {"psrl", Recipe::Backup::psrl},
};

inline Recipe paper_recipe(Recipe::Backup backup) {
    Recipe recipe(backup);
    recipe.quantile.tail = 0.15;
    recipe.quantile.samples = 64;
    recipe.quantile.pseudo_reward = 1;
    return recipe;
}

}  // namespace bu
