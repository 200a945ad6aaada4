#include "undiscounted/objectives.hpp"

#include "infinite_horizon/end_components.hpp"
#include "undiscounted/gains.hpp"
#include "undiscounted/shortest_path.hpp"

namespace bu::undiscounted {
namespace {

Optimum shifted(Optimum found, const Reals& base) {
    found.values = found.values + base;
    found.error += 4 * kRoundoff * largest_magnitude(found.values);
    return found;
}

// Every policy terminates or stays in an end component, so its gain is a total reward.
Optimum multichain_gains(const Process& mdp, const EndComponents& components, double tolerance) {
    Indices staying = mdp.first_of(mdp.available());
    if (count(components.states) == 0) return {Reals(mdp.states, 0), staying, 0};
    const GainBounds inside = gains_of_components(mdp, components);
    Reals stop(components.groups, -kInfinite);
    for (Index state = 0; state < mdp.states; ++state) {
        if (!components.states[state]) continue;
        staying[state] = inside.rows[state];
        stop[components.group[state]] = inside.middle(state);
    }
    const Quotient merged =
        mdp.paying(Reals(mdp.rows(), 0)).quotient(components.group, components.leaving(mdp), stop);
    const Optimum best = solve_shortest_path(merged.mdp, tolerance / 4);
    return {take(best.values, components.group),
            components.lifted(mdp, take(merged.origin, best.rows), staying),
            best.error + inside.error()};
}

// With the gains taken out of the rewards, they are the values as the discount nears 1.
Optimum relative_values(const Process& net, double aim) {
    Optimum found{Reals(net.states, 0), {}, 0};
    Process shaped = net.ending();
    int passes = 0;
    for (const double rate : kVanishingRates) {
        const Optimum step = shaped.iterate(1 - rate, aim / 4);
        found = {found.values + step.values, step.rows, 0};
        const auto [mean, slack] = net.ending().advantages(found.values);
        const double residual = largest_magnitude(take(mean, step.rows));
        if (++passes > 1 && residual <= aim + 2 * greatest(slack)) break;
        shaped = shaped.paying(mean);
    }
    return found;
}

// The best-paid row of the end component that gains the most, unless they all lose.
std::optional<Cycle> lossless_cycle(const Process& mdp, EndComponents found) {
    const Flags pays =
        mdp.by_row([&](Index, Index row) { return found.rows[row] && mdp.reward[row] > 0; });
    if (count(pays) == 0) return {};
    const Indices paying = mdp.first_of(pays);
    Flags has_reward(found.groups, false);
    for (Index state = 0; state < mdp.states; ++state) {
        has_reward[found.group[state]] |= pays[paying[state]];
    }
    found.states = take(has_reward, found.group);
    found.rows = mdp.by_row([&](Index s, Index row) { return found.rows[row] && found.states[s]; });
    const GainBounds best = gains_of_components(mdp, found);
    if (greatest(best.high) < 0) return {};
    const double* const bound = greatest(best.low) > 0 ? best.low.data() : best.high.data();
    const Index worst = std::max_element(bound, bound + mdp.states) - bound;
    Index row = -1;
    for (Index state = 0; state < mdp.states; ++state) {
        if (found.group[state] != found.group[worst]) continue;
        if (row < 0 || mdp.reward[best.rows[state]] > mdp.reward[row]) row = best.rows[state];
    }
    return Cycle{row, best.low[worst], best.high[worst]};
}

// The states from which no policy terminates with probability 1.
Flags improper_states(const Process& mdp, const EndComponents& components) {
    const Process merged = mdp.quotient(components.group, components.leaving(mdp)).mdp;
    Flags live(merged.rows(), true);
    drop_dead_ends(merged, live.data(), mdp.team());
    return tabulate(mdp.states, [&](Index state) {
        const Index* const range = merged.first_row + components.group[state];
        return std::count(live.data() + range[0], live.data() + range[1], true) == 0;
    });
}

}  // namespace

double default_tolerance(const Process& mdp) {
    const double largest = greatest(mdp.rows(), [&](Index row) {
        return mdp.reward[row] > -kInfinite ? std::abs(mdp.reward[row]) : 0;
    });
    return 1e-8 * (largest > 0 ? std::min(largest, 1.0) : 1);
}

Optimum solve_with_discount(const Process& mdp, double discount, double tolerance) {
    const double aim = 0.9 * tolerance * (1 - discount);
    Optimum first = mdp.iterate(discount, aim);
    first = shifted(first, Reals(mdp.states, first.offset));
    if (first.error <= tolerance) return first;
    const auto [mean, slack] = mdp.advantages(first.values, discount);
    Optimum second = mdp.paying(mean + slack).iterate(discount, aim / 4);
    second.error += 2 * greatest(take(slack, second.rows)) / (1 - discount);
    second = shifted(second, first.values + Reals(mdp.states, second.offset));
    return second.error < first.error ? second : first;
}

Reals gain_changes(const Process& mdp, const Reals& gain, double error) {
    const Advantages change = mdp.paying(Reals(mdp.rows(), 0)).advantages(gain);
    return mdp.by_row([&](Index state, Index row) {
        const double moving = mdp.probability_of(
            row, [&](Index to) { return (to < mdp.states ? gain[to] : 0) != gain[state]; });
        const bool is_noise = std::abs(change.mean[row]) <= 2 * error * moving + change.slack[row];
        return is_noise ? 0 : change.mean[row];
    });
}

Optimum solve_average(const Process& mdp, double tolerance, Reals& relative) {
    const EndComponents components(mdp, mdp.available());
    const Index outside = mdp.states - count(components.states);
    if (!mdp.ends && components.groups == outside + 1) {
        const GainBounds one = gains_of_groups(mdp, Indices(mdp.states, 0), tolerance / 2);
        if (one.error() <= tolerance / 2 || outside == 0) {
            relative = one.values;
            return {tabulate(mdp.states, [&](Index s) { return one.middle(s); }), one.rows,
                    one.error()};
        }
    }
    const Optimum best = multichain_gains(mdp, components, tolerance);
    const Reals change = gain_changes(mdp, best.values, best.error), most = mdp.best(change);
    const Flags keeping =
        mdp.by_row([&](Index s, Index row) { return change[row] >= std::min(most[s], 0.0); });
    const Quotient net = mdp.minus(best.values).quotient(identity(mdp.states), keeping);
    const Optimum found = relative_values(net.mdp, std::max(tolerance / 4, 2 * best.error));
    relative = found.values;
    if (mdp.rows() == mdp.states) return best;

    // The policy of the relative values also collects the most on its way. But rounding may have
    // hidden a loss of gain from it, so it is checked.
    const Indices rows = take(net.origin, found.rows);
    const Process chain = mdp.following(rows);
    const Optimum earned = multichain_gains(chain, {chain, chain.available()}, tolerance);
    const double error = std::max(best.error, greatest(best.values - earned.values) + earned.error);
    return error <= std::max(tolerance, 4 * best.error) ? Optimum{best.values, rows, error} : best;
}

Optimum solve_total(const Process& mdp, double tolerance, std::optional<Cycle>& cycle) {
    // An end component that pays nothing becomes one state that can stop.
    const EndComponents idle(mdp,
                             tabulate(mdp.rows(), [&](Index r) { return mdp.reward[r] == 0; }));
    Reals stop(idle.groups, -kInfinite);
    for (Index state = 0; state < mdp.states; ++state) {
        if (idle.states[state]) stop[idle.group[state]] = 0;
    }
    const Quotient collapsed = mdp.quotient(idle.group, idle.leaving(mdp), stop);
    const Process& merged = collapsed.mdp;
    const EndComponents others(merged, merged.available());
    if ((cycle = lossless_cycle(merged, others))) {
        cycle->row = collapsed.origin[cycle->row];
        return {};
    }
    const Flags improper = improper_states(merged, others);
    const auto is_lost = [&](Index to) { return to < merged.states && improper[to]; };
    const Flags safe = merged.by_row([&](Index state, Index row) {
        return !improper[state] && merged.probability_of(row, is_lost) == 0;
    });
    stop = tabulate(merged.states, [&](Index s) { return improper[s] ? 0 : -kInfinite; });
    const Quotient proper = merged.quotient(identity(merged.states), safe, stop);
    Optimum found = solve_shortest_path(proper.mdp, tolerance);
    for (Index state = 0; state < merged.states; ++state) {
        const Index row =
            improper[state] ? merged.first_row[state] : proper.origin[found.rows[state]];
        found.rows[state] = collapsed.origin[row];
        if (improper[state]) found.values[state] = -kInfinite;
    }
    return {take(found.values, idle.group), idle.lifted(mdp, found.rows, mdp.first_of(idle.rows)),
            found.error};
}

}  // namespace bu::undiscounted
