#include "engine/model.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace bu {
namespace {

constexpr int kHashBits = 12;

// Of a row's size and a few of its outcomes.
std::size_t row_hash(const Outcomes& outcomes, std::int64_t begin, std::int64_t end) {
    auto hash = static_cast<std::uint64_t>(end - begin);
    for (const std::int64_t outcome : {begin, (begin + end) / 2, end - 1}) {
        std::uint64_t bits;
        std::memcpy(&bits, &outcomes.probability[outcome], sizeof bits);
        hash = (hash + (bits >> 20) + as_size(outcomes.next_state[outcome])) * 0x9e3779b97f4a7c15;
    }
    return static_cast<std::size_t>(hash >> (64 - kHashBits));
}

}  // namespace

Model::Model(int states, int actions, int horizon, bool stage_dependent, const Outcomes& outcomes,
             const double* initial_distribution)
    : states(states),
      actions(actions),
      horizon(horizon),
      stage_dependent(stage_dependent),
      outcomes(outcomes) {
    lay_out(pair(horizon - 1, states - 1, actions - 1) + 1);
    double total = 0;
    for (int state = 0; state < states; ++state) {
        if (initial_distribution[state] <= 0) continue;
        starts_.push_back(state);
        cumulative_start_.push_back(total += initial_distribution[state]);
    }
}

void Model::lay_out(std::size_t pairs) {
    const std::int64_t* const first = outcomes.first;
    std::size_t most_tails = 1;
    for (std::size_t pair = 0; pair < pairs; ++pair) {
        most_tails += static_cast<std::size_t>((first[pair + 1] - first[pair] - 1) / 4);
    }
    lines_.reserve(pairs);
    tails_.reserve(most_tails);

    // The latest long row with each hash. A collision only loses a chance to share.
    std::vector<std::size_t> latest(most_tails > 1 ? 1 << kHashBits : 0, pairs);
    std::uint32_t unused = 1;  // the limit on outcomes keeps this in range
    for (std::size_t pair = 0; pair < pairs; ++pair) {
        const std::int64_t begin = first[pair], end = first[pair + 1];
        Line* line = new (&lines_[pair]) Line(line_from(begin, end));
        double reward = begin == end ? -kInfinity : 0;
        for (std::int64_t outcome = begin; outcome < end; ++outcome) {
            reward += outcomes.probability[outcome] * outcomes.reward[outcome];
        }
        line->reward = reward;
        if (end - begin <= 4) continue;

        const std::size_t other = std::exchange(latest[row_hash(outcomes, begin, end)], pair);
        if (other != pairs && same_successors(pair, other)) {
            line->more = lines_[other].more;
            if (pair - other > pair % as_size(actions) || reward != mean_reward(other)) continue;
            line->past_original = static_cast<std::uint32_t>(pair - original(other));
            has_repeats_ = true;
            continue;
        }
        for (std::int64_t outcome = begin + 4; outcome < end; outcome += 4) {
            line->more = unused;
            line = new (&tails_[unused++]) Line(line_from(outcome, end));
        }
    }
}

Model::Line Model::line_from(std::int64_t outcome, std::int64_t end) const {
    Line line{{}, {states, states, states, states}, 0, 0, 0};
    for (int slot = 0; slot < 4 && outcome < end; ++slot, ++outcome) {
        line.probability[slot] = outcomes.probability[outcome];
        if (!outcomes.terminated[outcome]) line.successor[slot] = outcomes.next_state[outcome];
    }
    return line;
}

bool Model::same_successors(std::size_t pair, std::size_t other) const {
    const std::int64_t* const first = outcomes.first;
    const auto same = [&](const auto* column) {
        return std::equal(column + first[pair], column + first[pair + 1], column + first[other],
                          column + first[other + 1]);
    };
    return same(outcomes.next_state) && same(outcomes.probability) && same(outcomes.terminated);
}

int Model::draw_start(double uniform) const {
    const auto first = cumulative_start_.begin();
    return starts_.begin()[std::upper_bound(first, cumulative_start_.end() - 1, uniform) - first];
}

std::int64_t Model::draw_outcome(std::size_t pair, double uniform) const {
    std::int64_t outcome = outcomes.first[pair];
    const std::int64_t last = outcomes.first[pair + 1] - 1;
    while (outcome < last && (uniform -= outcomes.probability[outcome]) >= 0) ++outcome;
    return outcome;
}

}  // namespace bu
