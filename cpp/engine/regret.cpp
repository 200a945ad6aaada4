#include "engine/regret.hpp"

#include <algorithm>

namespace bu {
namespace {

constexpr double kLongestQueue = 1 << 23;       // actions, of all its policies
constexpr double kLongestEvaluation = 1 << 22;  // outcomes, which bounds the wait for Ctrl-C

double actions_in_policy(const Model& model) {
    return static_cast<double>(model.horizon) * model.states;
}

double outcomes_a_pair(const Model& model) {
    const std::size_t pairs = model.pair(model.horizon - 1, model.states, 0);
    return static_cast<double>(model.outcomes.first[pairs]) / static_cast<double>(pairs);
}

int policies_together(const Model& model) {
    const double actions = actions_in_policy(model), outcomes = outcomes_a_pair(model);
    const bool fits = actions * outcomes <= 4 * kLongestEvaluation &&
                      SideBySide::kPolicies * actions <= kLongestQueue;
    return fits && SideBySide::suits(outcomes, model.states) ? SideBySide::kPolicies : 1;
}

int queue_capacity(const Model& model, int tiles, int threads, int together) {
    const double actions = actions_in_policy(model);
    if (together > 1) {
        return together * std::min(threads == 1 ? 1 : 2 * threads,
                                   static_cast<int>(kLongestQueue / (together * actions)));
    }
    if (threads == 1 || tiles < 4) return 0;
    const int capacity = 2 * threads;
    const bool is_short = actions * outcomes_a_pair(model) <= kLongestEvaluation;
    return is_short && capacity * actions <= kLongestQueue ? capacity : 0;
}

}  // namespace

RegretWriter::RegretWriter(const Model& model, const double* optimal, double* regret, Team& team)
    : model_(model),
      optimal_(optimal),
      regret_(regret),
      team_(team),
      tiling_(model.states, model.actions),
      together_(policies_together(model)),
      capacity_(queue_capacity(model, tiling_.tiles, team.threads(), together_)),
      policies_(as_size(capacity_) * as_size(model.horizon) * as_size(model.states)) {
    for (int thread = 0; thread < (capacity_ == 0 ? 1 : team.threads()); ++thread) {
        if (together_ > 1) side_by_side_.emplace_back(model);
        if (together_ == 1) evaluators_.emplace_back(model);
    }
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

void RegretWriter::write(int first, int count, std::size_t thread) {
    if (together_ > 1) side_by_side_[thread].evaluate(queued(first), count);
    for (int place = first; place < first + count; ++place) {
        Team alone;
        const int start = starts_[as_size(place)];
        const PolicyView policy{queued(place), as_size(model_.states)};
        const double value = together_ > 1 ? side_by_side_[thread].value(place - first, start)
                                           : evaluators_[thread](policy, start, alone);
        regret_[place] = optimal_[start] - value;
    }
}

void RegretWriter::flush() {
    const int size = static_cast<int>(starts_.size());
    Team(team_.threads()).for_each((size + together_ - 1) / together_, [&](int part, int thread) {
        write(part * together_, std::min(together_, size - part * together_), as_size(thread));
    });
    regret_ += starts_.size();
    starts_.clear();
}

}  // namespace bu
