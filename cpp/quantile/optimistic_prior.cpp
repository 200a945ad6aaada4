#include "quantile/optimistic_prior.hpp"

#include <cmath>

#include "support/numbers.hpp"

namespace bu {
namespace {

constexpr double kFullNeglect = 256;  // from which a pair's own rewards are not trusted at all
constexpr double kUnseenStateGrowth = 1.5;
constexpr double kRarePrize = 0.25;  // the chance of a prize, below which it is rare

}  // namespace

// Rewards that are known need no guess, and pseudo-counts and changing rewards are no guide.
OptimisticPrior::OptimisticPrior(const Task& task, const Recipe::Quantile& settings)
    : task_(task),
      may_be_empirical_(settings.empirical_prior && !task.forgets() && !task.knows_rewards()) {}

void OptimisticPrior::begin_plan(const PlanRequest& request) {
    request_ = &request;
    layer_ = -1;
    kind_ = {};
    if (!may_be_empirical_ || !request.evidence.pseudo_counts(request.scope).empty()) return;

    RewardsSeen seen;
    Prizes prizes;
    double pairs = 0;
    for (const int state : ends_) is_end_[as_size(state)] = false;
    ends_.clear();
    is_end_.resize(as_size(task_.states));
    for (int layer = 0; layer < task_.layers(); ++layer) {
        for (int number = 0; number < task_.tiling.tiles; ++number) {
            const PackedTile& tile = request.packed.tile(layer, number);
            seen.include(tile.rewards);
            prizes.add(tile.prizes, 1);
            pairs += tile.pairs();
            for (const int state : tile.end_states) {
                if (is_end_[as_size(state)]) continue;
                ends_.push_back(state);
                is_end_[as_size(state)] = true;
            }
        }
    }
    kind_ = {!task_.objective.infinite, prizes.won < kRarePrize * prizes.tries};
    const auto [low, high] = task_.reward;
    unseen_share_ = seen.greatest > low ? (high - seen.greatest) / (high - low) : high > low;
    plausible_ = (task_.continuing().high - seen.spread - high) / task_.scale;
    const double next_may_vary = 1 / (pairs + 1);
    double neglect = 1;
    for (double& trust : trust_) {
        trust = std::max(1 - unseen_share_ - next_may_vary - neglect / kFullNeglect, 0.0);
        neglect *= std::sqrt(2.0);
    }
}

bool OptimisticPrior::begin_step(int step) {
    if (!empirical_prior() || step + 1 == task_.horizon) return false;
    const int layer = task_.layer(step + 1);
    if (request_->packed.states_seen(layer) == 0) return false;
    if (layer != layer_) find_known_states(layer);
    return true;
}

void OptimisticPrior::find_known_states(int layer) {
    layer_ = layer;
    const Tiling& tiling = task_.tiling;
    known_.reserve(as_size(tiling.padded_states()));
    constexpr auto kUnknown = -static_cast<float>(kInfinity);
    for (int number = 0; number < tiling.tiles; ++number) {
        const std::vector<double>& visits = request_->packed.tile(layer, number).state_visits;
        float* const known = &known_[as_size(number * tiling.stride)];
        if (visits.empty()) std::fill_n(known, tiling.stride, kUnknown);
        std::transform(visits.begin(), visits.end(), known,
                       [](double n) { return n > 0 ? 0 : kUnknown; });
    }
    int accounted = request_->packed.states_seen(layer);
    for (const int state : ends_) accounted += known_[as_size(state)] != 0;
    // The more states have been seen, the less likely it is that the next is far better.
    const double states = request_->packed.states_seen(layer);
    const double by_time =
        kUnseenStateGrowth * std::sqrt(static_cast<double>(request_->episodes)) / (states * states);
    unseen_state_share_ = accounted == task_.states ? 0 : std::min(unseen_share_ + by_time, 1.0);
}

}  // namespace bu
