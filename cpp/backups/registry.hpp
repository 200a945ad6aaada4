#pragma once

#include "backups/eqo.hpp"
#include "backups/fitted_quantile.hpp"
#include "backups/k_learning.hpp"
#include "backups/lanes_backup.hpp"
#include "backups/psrl.hpp"
#include "backups/rlsvi.hpp"
#include "backups/sample_quantile.hpp"
#include "backups/scalar.hpp"
#include "backups/ucbvi.hpp"

namespace bu::BU_ISA {

template <class PairRule>
std::unique_ptr<Planner> plan_by(const Task& task, const Recipe& recipe, Key key) {
    return greedy_planner(task, new RuleBackup<PairRule>(task, recipe, key));
}

inline std::unique_ptr<Planner> make_planner(const Task& task, const Recipe& recipe, Key key) {
    using Name = Recipe::Backup;
    const std::pair<Name, MakePlanner> rules[] = {
        {Name::sample, plan_by<SampleQuantile>},
        {Name::incremental, plan_by<SampleQuantile>},
        {Name::fitted, plan_by<FittedQuantile>},
        {Name::practical, plan_by<PracticalUcbvi>},
        {Name::hoeffding, plan_by<HoeffdingUcbvi>},
        {Name::bernstein, plan_by<BernsteinUcbvi>},
        {Name::rlsvi, plan_by<Rlsvi>},
        {Name::psrl, plan_by<Psrl>},
        {Name::eqo, plan_by<Eqo>},
        {Name::k_learning, plan_by<KLearning>},
    };
    for (const auto& [name, make] : rules) {
        if (recipe.backup == name) return make(task, recipe, key);
    }
    return make_scalar_planner(task, recipe);
}

}  // namespace bu::BU_ISA
