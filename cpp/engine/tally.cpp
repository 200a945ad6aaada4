#include "engine/tally.hpp"

#include <algorithm>
#include <cmath>

namespace bu {
namespace {

// A next state of a pair keeps this many distinct rewards as they are. After that, a reward
// within 1 / kRewardBins of the reward range of an outcome joins it, and moves it to their mean.
constexpr int kExactRewards = 32;
constexpr int kRewardBins = 64;
constexpr int kMostRewards = kExactRewards + 2 * kRewardBins;

constexpr int kWorthAnIndex = 24;  // outcomes

}  // namespace

int Tally::match(const Transition& transition, double reward_width) {
    const int size = static_cast<int>(outcomes_.size()), wanted = destination(transition);
    double distance = kInfinity;
    int nearest = 0, alike = 0;
    // From newest to oldest, and the oldest wins a tie.
    const auto consider = [&](int number) {
        const double gap = std::abs((*this)[number].reward - transition.reward);
        nearest += (number - nearest) & -static_cast<int>(gap <= distance);
        distance = std::min(distance, gap);
    };
    if (size < kWorthAnIndex) {
        // Few outcomes match, in no order, so they are listed without a branch on each.
        int listed[kWorthAnIndex];
        for (int number = size - 1; number >= 0; --number) {
            listed[alike] = number;
            alike += destination((*this)[number]) == wanted;
        }
        std::for_each(listed, listed + alike, consider);
    } else {
        update_index();
        for (int number = index_->chain(wanted); number >= 0;
             number = index_->older[as_size(number)]) {
            if (destination((*this)[number]) == wanted) ++alike, consider(number);
        }
    }
    const bool close = distance <= reward_width / kRewardBins;
    if (distance == 0 || alike >= (close ? kExactRewards : kMostRewards)) return nearest;
    outcomes_.push_back({{transition.reward, 0, transition.next_state, transition.terminated}, 0});
    return size;
}

int& Tally::Index::chain(int destination) {
    const std::uint64_t hash = static_cast<std::uint32_t>(destination) * 0x9e3779b9u;
    return newest[static_cast<std::size_t>(hash * newest.size() >> 32)];
}

void Tally::update_index() {
    if (!index_) index_ = std::make_unique<Index>();
    if (outcomes_.size() > index_->newest.size()) {
        index_->newest.assign(2 * outcomes_.size(), -1);
        index_->older.clear();
    }
    for (std::size_t number = index_->older.size(); number < outcomes_.size(); ++number) {
        int& newest = index_->chain(destination(outcomes_[number]));
        index_->older.push_back(newest);
        newest = static_cast<int>(number);
    }
}

}  // namespace bu
