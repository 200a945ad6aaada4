#include "engine/regret.hpp"

#include <algorithm>

#include "engine/tiling.hpp"

namespace bu {
namespace {

constexpr double kLongestQueue = 1 << 23;       // actions, of all its policies
constexpr double kLongestEvaluation = 1 << 22;  // outcomes, which bounds the wait for Ctrl-C

int queue_capacity(const Model& model, int threads) {
    if (threads == 1 || Tiling(model.states, model.actions).tiles < 4) return 0;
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
      capacity_(queue_capacity(model, team.threads())),
      policies_(wide(capacity_) * wide(model.horizon) * wide(model.states)) {
    for (int thread = 0; thread < (capacity_ == 0 ? 1 : team.threads()); ++thread)
        evaluators_.emplace_back(model);
}

std::int32_t* RegretWriter::queued(int place) const {
    return policies_.data() + wide(place) * wide(model_.horizon) * wide(model_.states);
}

void RegretWriter::add(PolicyView policy, int start) {
    if (capacity_ == 0) {
        *regret_ = optimal_[start] - evaluators_[0](policy, start, team_);
        ++regret_;
        return;
    }
    std::int32_t* const copy = queued(static_cast<int>(starts_.size()));
    const int stride = Tiling(model_.states, model_.actions).stride;
    team_.for_each((model_.states - 1) / stride + 1, [&](int tile, int) {
        const int first = tile * stride, size = std::min(stride, model_.states - first);
        for (int step = 0; step < model_.horizon; ++step)
            std::copy_n(policy[step] + first, size, copy + step * model_.states + first);
    });
    starts_.push_back(start);
    if (starts_.size() == wide(capacity_)) flush();
}

void RegretWriter::flush() {
    Team(team_.threads()).for_each(static_cast<int>(starts_.size()), [&](int place, int thread) {
        Team alone;
        const int start = starts_[wide(place)];
        const PolicyView policy{queued(place), wide(model_.states)};
        regret_[place] = optimal_[start] - evaluators_[wide(thread)](policy, start, alone);
    });
    regret_ += starts_.size();
    starts_.clear();
}

}  // namespace bu
