#include "engine/value_iteration.hpp"

#include <algorithm>
#include <cmath>

namespace bu {
namespace {

// A sweep moves the values this share of the way, so that those of a periodic chain settle too.
constexpr double kStride = 0.8;

}  // namespace

ValueIteration::ValueIteration(const Task& task, const PlanRequest& request)
    : task_(task), optimism_steps_(task.states + 10.0), values_(as_size(task.states), 0) {
    if (request.start != nullptr && !request.start->empty()) values_ = *request.start;
    const double steps = task.remembered(request.steps);
    // A total is planned with a slight discount, or a cycle that pays nothing would tie with the
    // way out, and one that pays would have no bound.
    discount_ =
        task.is_total() ? 1 - 1 / (optimism_steps_ + std::sqrt(steps)) : task.objective.discount;
    tolerance_ = task.reward_unit() * std::min(1e-3, 0.1 / std::sqrt(steps));
    most_sweeps_ = 1000 + 2 * task.states;  // a plan cut short leaves its values to the next
    weigh_states(request);
}

void ValueIteration::weigh_states(const PlanRequest& request) {
    shares_.assign(values_.size(), 0);
    double total = 0;
    for (std::size_t tile = 0; tile < task_.all_tiles(); ++tile) {
        for (const PairEvidence& pair : request.evidence.pairs(request.scope, tile)) {
            shares_[as_size(pair.index / task_.actions)] += pair.weight();
            total += pair.weight();
        }
    }
    for (double& share : shares_) share = total > 0 ? share / total : 1.0 / task_.states;
}

double ValueIteration::typical_value() const {
    double mean = 0;
    for (std::size_t state = 0; state < values_.size(); ++state) {
        mean += shares_[state] * values_[state];
    }
    return mean;
}

StepBounds ValueIteration::bounds() const {
    double low = kInfinity, high = -kInfinity, best_known = -kInfinity;
    for (std::size_t state = 0; state < values_.size(); ++state) {
        low = std::min(low, values_[state]);
        high = std::max(high, values_[state]);
        if (shares_[state] > 0) best_known = std::max(best_known, values_[state]);
    }
    // A state that may not exist, or that cannot be reached again, must not be chased for ever.
    const double best_next = best_known - (best_known - typical_value()) / optimism_steps_;
    return task_.stationary_bounds(sweeps_ == 0, discount_ * low, discount_ * high,
                                   discount_ * best_next);
}

bool ValueIteration::advance(std::vector<double>& best) {
    Range changes{kInfinity, -kInfinity}, range = changes;
    for (std::size_t state = 0; state < values_.size(); ++state) {
        range = {std::min(range.low, best[state]), std::max(range.high, best[state])};
        const double change = best[state] -= values_[state];
        changes = {std::min(changes.low, change), std::max(changes.high, change)};
    }
    const double rounding = 1e-14 * std::max(std::abs(range.low), std::abs(range.high)) +
                            1e-6 * (range.high - range.low);
    const double tolerance = tolerance_ + rounding;
    const bool settled = task_.objective.average ? advance_average(best, changes, tolerance)
                                                 : advance_discounted(best, changes, tolerance);
    return ++sweeps_ >= most_sweeps_ || settled;
}

bool ValueIteration::advance_average(const std::vector<double>& change, Range changes,
                                     double tolerance) {
    move(change, kStride, 0);
    move(change, 0, -*std::max_element(values_.begin(), values_.end()));
    return changes.high - changes.low <= tolerance;
}

// Where all the values move one way, they leap by the least that the sweeps to come would add
// (MacQueen's bound). That holds only if nothing ends the run, so a leap that fails is the last.
bool ValueIteration::advance_discounted(const std::vector<double>& change, Range changes,
                                        double tolerance) {
    const double residual = std::max(changes.high, -changes.low);
    if (last_leap_ != 0 && residual > last_residual_) {
        move(change, 0, -last_leap_);
        last_leap_ = 0;
        may_leap_ = false;
        return false;
    }
    const double common = std::clamp(0.0, changes.low, changes.high);
    const bool leaps = may_leap_ && sweeps_ + 2 < most_sweeps_ && residual > tolerance;
    last_leap_ = leaps ? common * (1 / (1 - discount_) - kStride) : 0;
    last_residual_ = residual;
    move(change, kStride, last_leap_);
    return residual <= tolerance;
}

void ValueIteration::move(const std::vector<double>& change, double share, double shift) {
    for (std::size_t state = 0; state < values_.size(); ++state) {
        values_[state] += share * change[state] + shift;
    }
}

}  // namespace bu
