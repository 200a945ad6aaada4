#include "undiscounted/gains.hpp"

#include "infinite_horizon/end_components.hpp"

namespace bu::undiscounted {
namespace {

constexpr double kClose = 0x1p-32;  // of the largest reward: wider bounds get a second method
constexpr double kDepths[] = {0x1p30, 0x1p20, 0x1p10};  // in rewards, below the best value

Index group_count(const Indices& group) {
    return *std::max_element(group.data(), group.data() + group.size()) + 1;
}

// For each state, the greatest value in its group.
Reals greatest_in_group(const Reals& values, const Indices& group) {
    Reals most(group_count(group), -kInfinite);
    for (Index s = 0; s < group.size(); ++s) most[group[s]] = greater(most[group[s]], values[s]);
    return take(most, group);
}

// The gain lies between the least and the greatest Bellman residual (Odoni, 1969).
GainBounds odoni_bounds(const Process& mdp, const Indices& group, double aim) {
    Indices firsts(group_count(group), 0);
    for (Index state = mdp.states; state-- > 0;) firsts[group[state]] = state;
    const Indices anchor = take(firsts, group);
    Reals values(mdp.states, 0);
    Process shaped = mdp;
    GainBounds best;
    for (const double rate : kVanishingRates) {
        const Optimum step = shaped.iterate(1 - rate, aim / 4);
        values = values + (step.values - take(step.values, anchor));
        const auto [mean, slack] = mdp.advantages(values);
        const Reals own_slack = take(slack, step.rows);
        const Reals deficit = greatest_in_group(own_slack - take(mean, step.rows), group);
        const GainBounds found{tabulate(mdp.states, [&](Index s) { return -deficit[s]; }),
                               greatest_in_group(mdp.best(mean + slack), group), values, step.rows};
        if (best.rows.size() == 0 || found.error() < best.error()) best = found;
        if (best.error() <= std::max(aim, 4 * greatest(own_slack))) break;
        shaped =
            mdp.paying(mean).minus(tabulate(mdp.states, [&](Index s) { return found.middle(s); }));
    }
    return best;
}

// Raises the lower bounds by heading for the best end component among the most valuable states.
// Against a drift, reaching it may take 1e20 steps, and relative values of that size hide the gain
// in their rounding. But that it is reached at all follows from the graph alone.
void head_for_best_component(const Process& mdp, const Indices& group, double depth,
                             GainBounds& found) {
    const Reals top = greatest_in_group(found.values, group);
    const Flags available = mdp.available();
    const EndComponents components(mdp, mdp.by_row([&](Index state, Index row) {
        return available[row] && found.values[state] >= top[state] - depth;
    }));
    if (count(components.states) == 0) return;
    const GainBounds inside = gains_of_components(mdp, components, true);
    const Reals low = greatest_in_group(inside.low, group);
    const Flags used = mdp.by_row([&](Index state, Index row) { return row == found.rows[state]; });
    for (Index state = 0; state < mdp.states; ++state) {
        if (low[state] > found.low[state]) {
            found.rows[state] = inside.low[state] == low[state] ? inside.rows[state] : -1;
        }
        found.low[state] = greater(low[state], found.low[state]);
    }
    route_to_goals(mdp, used.data(), found.rows.data(), mdp.team());
    route_to_goals(mdp, available.data(), found.rows.data(), mdp.team());
}

}  // namespace

double GainBounds::error() const {
    const auto width = [&](Index s) {
        const double rounding = 4 * kRoundoff * (std::abs(low[s]) + std::abs(high[s]));
        return rows[s] < 0 ? 0 : high[s] - low[s] + rounding;
    };
    return greatest(rows.size(), width) / 2;
}

GainBounds gains_of_groups(const Process& mdp, const Indices& group, double aim) {
    GainBounds found = odoni_bounds(mdp, group, aim);
    const double size =
        greatest(mdp.states, [&](Index state) { return std::abs(mdp.reward[found.rows[state]]); });
    if (found.error() <= (aim > 0 ? aim : kClose * size)) return found;
    for (const double depth : kDepths) head_for_best_component(mdp, group, depth * size, found);

    // Under optimal stopping no value falls below 0, so the values keep their digits. Any values
    // give an upper bound, and these give a tight one if `low` is the optimal gain.
    const Reals excess = found.low + Reals(mdp.states, std::max(aim, kClose * size) / 2);
    const Process stopping =
        mdp.minus(excess).quotient(identity(mdp.states), mdp.available(), Reals(mdp.states, 0)).mdp;
    const auto [mean, slack] = mdp.advantages(stopping.iterate(1 - 0x1p-50, aim / 4).values);
    const Reals high = greatest_in_group(mdp.best(mean + slack), group);
    for (Index s = 0; s < mdp.states; ++s) found.high[s] = -greater(-found.high[s], -high[s]);
    return found;
}

GainBounds gains_of_components(const Process& mdp, const EndComponents& components, bool quick) {
    Indices place(mdp.states, -1), members(count(components.states), 0);
    for (Index state = 0, next = 0; state < mdp.states; ++state) {
        if (components.states[state]) members[place[state] = next++] = state;
    }
    const Quotient inside = mdp.quotient(place, components.rows);
    const auto bound = quick ? odoni_bounds : gains_of_groups;
    const GainBounds found = bound(inside.mdp, take(components.group, members), 0);
    const Reals none(mdp.states, -kInfinite);
    GainBounds whole{none, none, none, Indices(mdp.states, -1)};
    for (Index i = 0; i < members.size(); ++i) {
        whole.low[members[i]] = found.low[i];
        whole.high[members[i]] = found.high[i];
        whole.values[members[i]] = found.values[i];
        whole.rows[members[i]] = inside.origin[found.rows[i]];
    }
    return whole;
}

}  // namespace bu::undiscounted
