#include "undiscounted/shortest_path.hpp"

namespace bu::undiscounted {
namespace {

// A policy, with how far below 0 its values may be as the error. Ties go to a quick one.
Optimum least_correction(const Process& shaped, double margin) {
    Optimum found = shaped.plus(-margin).iterate(1 - kRoundoff, margin / 4);
    const auto [mean, slack] = shaped.advantages(found.values);
    const bool proved = least(take(mean - slack, found.rows)) > 0;
    found.error = proved ? std::max(0.0, -least(found.values)) : kInfinite;
    return found;
}

// How far the values can rise. It is finite where only termination pays above 0.
Reals room_above(const Process& mdp, const Reals& values) {
    const double ceiling = greatest(mdp.rows(), [&](Index row) {
        const double ending = mdp.probability_of(row, [&](Index to) { return to == mdp.states; });
        if (ending > 0) return mdp.reward[row] / ending;
        return mdp.reward[row] > 0 ? kInfinite : -kInfinite;
    });
    return Reals(mdp.states, ceiling + 2 * mdp.inexactness() * std::abs(ceiling)) - values;
}

// How far above 0 any policy's values may be. Where a prize is certain, a policy can delay for
// ages at no loss, which defeats a reward a step. So the states that have next to no room are taken
// to use it all, and terminate.
double most_correction(Process shaped, const Reals& room, double margin, double tolerance) {
    const Flags full = tabulate(room.size(), [&](Index s) { return room[s] <= tolerance / 4; });
    if (count(full) > 0) {
        const Flags available = shaped.available();
        const Flags kept =
            shaped.by_row([&](Index s, Index row) { return available[row] && !full[s]; });
        const Reals stop =
            tabulate(room.size(), [&](Index s) { return full[s] ? room[s] : -kInfinite; });
        shaped = shaped.quotient(identity(shaped.states), kept, stop).mdp;
    }
    const Optimum found = shaped.plus(margin).iterate(1 - kRoundoff, margin / 4);
    const auto [mean, slack] = shaped.advantages(found.values);
    const double most = greatest(mean + slack) <= 0 ? greatest(found.values) : kInfinite;
    return std::max(0.0, std::min(most, greatest(room)));
}

}  // namespace

Optimum solve_shortest_path(const Process& given, double tolerance) {
    const Process mdp = given.ending();
    const Reals rewards = mdp.rewards();
    Reals values(mdp.states, 0);
    Process shaped = mdp;
    Optimum best{};
    int passes = 0;
    for (const double rate : kVanishingRates) {
        const Optimum step = shaped.iterate(1 - rate, 0);
        const double rounding = 4 * kRoundoff * largest_magnitude(values);
        if (passes >= 2 && best.error < kInfinite && largest_magnitude(step.values) <= rounding) {
            break;  // the values are as good as doubles can be
        }
        values = values + step.values;
        const auto [mean, slack] = mdp.advantages(values);
        shaped = mdp.paying(mean);
        if (++passes == 1) continue;
        const double margin =
            std::max(16 * kRoundoff * largest_magnitude(take(rewards, step.rows)), 1e-280);
        const Optimum below = least_correction(mdp.paying(mean - slack), margin);
        const double above =
            most_correction(mdp.paying(mean + slack), room_above(mdp, values), margin, tolerance);
        const double error =
            std::max(below.error, above) + 2 * kRoundoff * largest_magnitude(values);
        if (passes == 2 || error < best.error) {
            best = {values, below.error < kInfinite ? below.rows : step.rows, error};
        }
        if (best.error <= tolerance) break;
    }
    return best;
}

}  // namespace bu::undiscounted
