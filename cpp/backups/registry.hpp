#pragma once

#include "backups/fitted_quantile.hpp"
#include "backups/greedy.hpp"
#include "backups/incremental_weights.hpp"
#include "backups/lanes_backup.hpp"
#include "backups/psrl.hpp"
#include "backups/rlsvi.hpp"
#include "backups/sample_quantile.hpp"
#include "backups/scalar.hpp"
#include "backups/ucbvi.hpp"

namespace bu::BU_ISA {

template <class Backup>
std::unique_ptr<Planner> greedy(const Task& task, const Recipe& recipe, Key key) {
    return std::unique_ptr<Planner>(new GreedyPlanner<Backup>(task, recipe, key));
}

inline std::unique_ptr<Planner> make_planner(const Task& task, const Recipe& recipe, Key key) {
    const std::pair<const char*, decltype(Kernels::make_planner)> backups[] = {
        {"sample", greedy<LanesBackup<SampleQuantile<FreshWeights>>>},
        {"incremental", greedy<LanesBackup<SampleQuantile<IncrementalWeights>>>},
        {"fitted", greedy<LanesBackup<FittedQuantile>>},
        {"exact", greedy<ExactQuantile>},
        {"practical", greedy<LanesBackup<PracticalUcbvi>>},
        {"hoeffding", greedy<LanesBackup<HoeffdingUcbvi>>},
        {"bernstein", greedy<LanesBackup<BernsteinUcbvi>>},
        {"rlsvi", greedy<LanesBackup<Rlsvi>>},
        {"psrl", greedy<LanesBackup<Psrl>>},
        {"posterior", greedy<LanesBackup<PosteriorValue>>},
        {"empirical", greedy<EmpiricalMean>},
        {"custom", greedy<CustomBackup>},
    };
    for (const auto& [name, make] : backups) {
        if (recipe.backup == name) return make(task, recipe, key);
    }
    throw std::invalid_argument("no backup is named " + recipe.backup);
}

}  // namespace bu::BU_ISA
