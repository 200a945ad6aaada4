#include "equations/reachable.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "support/numbers.hpp"

namespace bu {

Reachable::Reachable(const std::vector<std::int64_t>& starts, int actions, bool mean_rewards,
                     bool keep)
    : actions_(as_size(actions)),
      mean_rewards_(mean_rewards),
      keep_(keep),
      slots_(std::size_t{1} << hash_bits_) {
    for (const std::int64_t code : starts) number_of(code);
}

Reachable::Slot& Reachable::slot_of(std::int64_t code) {
    std::size_t place = static_cast<std::uint64_t>(code) * 0x9e3779b97f4a7c15 >> (64 - hash_bits_);
    while (slots_[place].code != code && slots_[place].code >= 0) {
        place = (place + 1) & (slots_.size() - 1);
    }
    return slots_[place];
}

std::int32_t Reachable::number_of(std::int64_t code) {
    Slot& slot = slot_of(code);
    if (slot.code >= 0) return slot.number;
    const auto number = static_cast<std::int32_t>(codes_.size());
    slot = {code, number};
    codes_.push_back(code);
    pending_.push_back(code);
    first_pair_.push_back(0);
    if (2 * codes_.size() > slots_.size()) {
        slots_.assign(std::size_t{1} << ++hash_bits_, Slot{});
        std::int32_t known = 0;
        for (const std::int64_t each : codes_) slot_of(each) = {each, known++};
    }
    return number;
}

std::vector<std::int64_t> Reachable::take_pending(std::size_t most) {
    const std::size_t left = pending_.size() - std::min(most, pending_.size());
    std::vector<std::int64_t> taken(pending_.data() + left, pending_.data() + pending_.size());
    pending_.resize(left);
    return taken;
}

void Reachable::add(const EventBlock& block) {
    const auto events = static_cast<std::size_t>(block.events);
    if (keep_) {
        const std::size_t room =
            outcomes_ + static_cast<std::size_t>(block.states) * actions_ * events;
        probability_.reserve(room);
        next_state_.reserve(room);
        reward_.reserve(room);
        terminated_.reserve(room);
    }
    std::vector<RawOutcome> outcomes, possible(events);
    for (std::ptrdiff_t state = 0; state < block.states; ++state) {
        const std::size_t number = as_size(number_of(block.state[state]));
        first_pair_[number] = first_.size() - 1;
        for (std::ptrdiff_t action = 0; action < static_cast<std::ptrdiff_t>(actions_); ++action) {
            const double* const probability = block.probability.row(state, action);
            const std::int64_t* const next = block.next_state.row(state, action);
            const double* const reward = block.reward.row(state, action);
            const bool* const terminated = block.terminated.row(state, action);
            RawOutcome* last = possible.data();
            for (std::ptrdiff_t event = 0; event < block.events; ++event) {
                const bool ends = terminated[event * block.terminated.strides[2]];
                *last = {ends ? block.state[state] : next[event * block.next_state.strides[2]],
                         reward[event * block.reward.strides[2]],
                         probability[event * block.probability.strides[2]], ends};
                last += last->probability > 0;
            }
            outcomes.assign(possible.data(), last);
            merge_pair(outcomes, mean_rewards_);
            for (const RawOutcome& outcome : outcomes) {
                const std::int32_t successor = number_of(outcome.next_state);
                if (keep_) {
                    probability_.data()[outcomes_] = outcome.probability;
                    next_state_.data()[outcomes_] = successor;
                    reward_.data()[outcomes_] = outcome.reward;
                    terminated_.data()[outcomes_] = outcome.terminated;
                }
                ++outcomes_;
            }
            if (keep_) first_.push_back(outcomes_);
        }
    }
}

void Reachable::finish(std::int64_t* codes, const OutcomeArrays& out) {
    if (first_.size() != states() * actions_ + 1) throw std::logic_error("states are pending");
    std::vector<std::size_t> order(states());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](std::size_t a, std::size_t b) { return codes_[a] < codes_[b]; });
    std::vector<std::int32_t> rank(states());
    std::int64_t* first = out.first;
    *first = 0;
    for (std::size_t place = 0; place < states(); ++place) {
        codes[place] = codes_[order[place]];
        rank[order[place]] = static_cast<std::int32_t>(place);
        const std::size_t* from = &first_[first_pair_[order[place]]];
        for (std::size_t action = 0; action < actions_; ++action, ++first, ++from) {
            first[1] = first[0] + static_cast<std::int64_t>(from[1] - from[0]);
        }
    }
    // One column at a time, so that the model is never held twice.
    const auto move = [&](auto& column, auto* to) {
        for (const std::size_t number : order) {
            const std::size_t* const from = &first_[first_pair_[number]];
            to = std::copy(column.data() + from[0], column.data() + from[actions_], to);
        }
        column = {};
    };
    move(terminated_, out.terminated);
    move(next_state_, out.next_state);
    move(probability_, out.probability);
    move(reward_, out.reward);
    for (std::size_t entry = 0; entry < outcomes_; ++entry) {
        out.next_state[entry] = rank[as_size(out.next_state[entry])];
    }
    first_.clear();
}

}  // namespace bu
