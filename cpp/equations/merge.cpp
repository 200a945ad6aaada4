#include "equations/merge.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/numbers.hpp"

namespace bu {
namespace {

// A sum this near to 1 is left alone, so that a stored model comes back bit for bit.
constexpr double kNormalised = 1e-13;
constexpr std::size_t kLongestInsertionSort = 64;

bool canonically_before(const RawOutcome& a, const RawOutcome& b) {
    if (a.next_state != b.next_state) return a.next_state < b.next_state;
    if (a.terminated != b.terminated) return b.terminated;
    return a.reward != b.reward ? a.reward < b.reward : a.probability < b.probability;
}

// The next state is often monotone in the random event, which makes insertion sort linear.
void sort_outcomes(std::vector<RawOutcome>& outcomes) {
    if (canonically_before(outcomes.back(), outcomes.front())) {
        std::reverse(outcomes.begin(), outcomes.end());
    }
    if (outcomes.size() > kLongestInsertionSort) {
        if (std::is_sorted(outcomes.begin(), outcomes.end(), canonically_before)) return;
        return std::sort(outcomes.begin(), outcomes.end(), canonically_before);
    }
    for (std::size_t from = 1; from < outcomes.size(); ++from) {
        if (!canonically_before(outcomes[from], outcomes[from - 1])) continue;
        const RawOutcome moved = outcomes[from];
        std::size_t to = from;
        for (; to > 0 && canonically_before(moved, outcomes[to - 1]); --to) {
            outcomes[to] = outcomes[to - 1];
        }
        outcomes[to] = moved;
    }
}

void merge_neighbours(std::vector<RawOutcome>& outcomes, bool mean_rewards) {
    std::size_t kept = 0;
    for (std::size_t from = 0; from < outcomes.size();) {
        RawOutcome merged = outcomes[from];
        double excess = 0;  // over the first reward, so that equal rewards keep their bits
        for (++from; from < outcomes.size(); ++from) {
            const RawOutcome& other = outcomes[from];
            if (other.next_state != merged.next_state || other.terminated != merged.terminated ||
                (other.reward != merged.reward && !mean_rewards)) {
                break;
            }
            merged.probability += other.probability;
            excess += other.probability * (other.reward - merged.reward);
        }
        if (excess != 0) merged.reward += excess / merged.probability;
        outcomes[kept++] = merged;
    }
    outcomes.resize(kept);
}

// A stable counting sort by pair. It is empty where the list is in order already.
std::vector<std::uint32_t> order_by_pair(const OutcomeList& list, std::size_t pairs) {
    if (std::is_sorted(list.pair, list.pair + list.size)) return {};
    std::vector<std::uint32_t> place(pairs + 1), order(list.size);
    for (std::size_t row = 0; row < list.size; ++row) ++place[as_size(list.pair[row]) + 1];
    std::partial_sum(place.begin(), place.end(), place.begin());
    for (std::uint32_t row = 0; row < list.size; ++row) {
        order[place[as_size(list.pair[row])]++] = row;
    }
    return order;
}

}  // namespace

void merge_pair(std::vector<RawOutcome>& outcomes, bool mean_rewards) {
    if (outcomes.empty()) return;
    if (mean_rewards) merge_neighbours(outcomes, true);  // which leaves less to sort
    sort_outcomes(outcomes);
    merge_neighbours(outcomes, mean_rewards);
    double total = 0;
    for (RawOutcome& outcome : outcomes) {
        total += outcome.probability;
        outcome.reward += 0.0;  // -0 becomes 0
    }
    if (std::abs(total - 1) < kNormalised) return;
    for (RawOutcome& outcome : outcomes) outcome.probability /= total;
}

std::int64_t merge_outcomes(const OutcomeList& list, const PairRoles& roles, double tolerance,
                            const OutcomeArrays& out, Team& team) {
    const std::vector<std::uint32_t> order = order_by_pair(list, roles.pairs);
    const auto row_at = [&](std::size_t place) { return order.empty() ? place : order[place]; };
    std::vector<RawOutcome> outcomes;
    std::int64_t written = out.first[0] = 0;
    for (std::size_t pair = 0, place = 0; pair < roles.pairs; ++pair) {
        if (pair % 4096 == 0) team.poll();
        const std::size_t begin = place;
        while (place < list.size && as_size(list.pair[row_at(place)]) == pair) ++place;
        outcomes.clear();
        if (roles.live[pair]) {
            outcomes.resize(place - begin);
            std::size_t possible = 0;
            double total = 0;
            bool valid = true;
            for (std::size_t at = begin; at < place; ++at) {
                const std::size_t row = row_at(at);
                const double probability = list.probability[row];
                const std::int32_t next = list.next_state[row];
                valid &= probability >= 0 && std::isfinite(list.reward[row]);
                total += probability;
                outcomes[possible] = {next, list.reward[row], probability,
                                      list.terminated[row] || roles.terminal[next]};
                possible += probability > 0;
            }
            if (!valid || std::abs(total - 1) > tolerance) return static_cast<std::int64_t>(pair);
            outcomes.resize(possible);
            merge_pair(outcomes, false);
        } else if (roles.ended[pair]) {
            const auto state = static_cast<std::int64_t>(pair / roles.actions % roles.states);
            outcomes.push_back({state, 0, 1, true});
        }
        for (const RawOutcome& outcome : outcomes) {
            out.probability[written] = outcome.probability;
            out.next_state[written] = static_cast<std::int32_t>(outcome.next_state);
            out.reward[written] = outcome.reward;
            out.terminated[written++] = outcome.terminated;
        }
        out.first[pair + 1] = written;
    }
    return -1;
}

}  // namespace bu
