#include "engine/regret.hpp"

#include <algorithm>

namespace bu {
namespace {

constexpr double kLongestQueue = 1 << 23;       // actions, of all its policies
constexpr double kLongestEvaluation = 1 << 22;  // outcomes, which bounds the wait for Ctrl-C

int queue_capacity(const Model& model, int tiles, int threads) {
    if (threads == 1 || tiles < 4) return 0;
    const std::size_t cells = model.cell(model.horizon - 1, model.states, 0);
    const double actions = static_cast<double>(model.horizon) * model.states;
    const double outcomes =
        actions * static_cast<double>(model.outcomes.first[cells]) / static_cast<double>(cells);
    const int capacity = 2 * threads;
    return outcomes <= kLongestEvaluation && capacity * actions <= kLongestQueue ? capacity : 0;
}

}  // namespace

RegretWriter::RegretWriter(const Model& model, const double* optimal, double* regret, Team& team)
    : model_(model),
      optimal_(optimal),
      regret_(regret),
      team_(team),
      tiling_(model.states, model.actions),
      capacity_(queue_capacity(model, tiling_.tiles, team.threads())),
      policies_(as_size(capacity_) * as_size(model.horizon) * as_size(model.states)) {
    for (int thread = 0; thread < (capacity_ == 0 ? 1 : team.threads()); ++thread)
        evaluators_.emplace_back(model);
}

std::int32_t* RegretWriter::queued(int place) const {
    return policies_.data() + as_size(place) * as_size(model_.horizon) * as_size(model_.states);
}

void RegretWriter::add(PolicyView policy, int start) {
    if (capacity_ == 0) {
        *regret_ = optimal_[start] - evaluators_[0](policy, start, team_);
        ++regret_;
        return;
    }
    std::int32_t* const copy = queued(static_cast<int>(starts_.size()));
    team_.for_each(tiling_.tiles, [&](int tile, int) {
        const int first = tile * tiling_.stride;
        const int size = std::min(tiling_.stride, model_.states - first);
        for (int step = 0; step < model_.horizon; ++step)
            std::copy_n(policy[step] + first, size, copy + step * model_.states + first);
    });
    starts_.push_back(start);
    if (starts_.size() == as_size(capacity_)) flush();
}

void RegretWriter::flush() {
    Team(team_.threads()).for_each(static_cast<int>(starts_.size()), [&](int place, int thread) {
        Team alone;
        const int start = starts_[as_size(place)];
        const PolicyView policy{queued(place), as_size(model_.states)};
        regret_[place] = optimal_[start] - evaluators_[as_size(thread)](policy, start, alone);
    });
    regret_ += starts_.size();
    starts_.clear();
}

}  // namespace bu
