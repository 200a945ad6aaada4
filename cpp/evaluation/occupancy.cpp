#include "evaluation/occupancy.hpp"

#include <algorithm>
#include <vector>

namespace bu {

void trace_occupancy(const Sample& sample, PolicyTable table, const double* start,
                     const double* values, const double* targets, int kinds, Occupancy out,
                     Team& team) {
    const std::int64_t pairs = sample.pair_count();
    const std::size_t states = as_size(sample.states);
    std::fill_n(out.score, sample.atom_count(), 0.0);
    std::fill_n(out.leverage, kinds * pairs, 0.0);
    std::vector<double> rows(2 * (states + 1), 0);
    double *const next = rows.data(), *const arriving = next + states + 1;
    std::copy_n(start, states, arriving);
    for (int step = 0; step < sample.horizon; ++step) {
        double* const here = out.visits + sample.row(step, 0);
        std::copy_n(arriving, states, here);
        std::fill(rows.begin(), rows.end(), 0.0);
        const bool is_last = step + 1 == sample.horizon;
        std::copy_n(is_last ? sample.final_values : values + sample.row(step + 1, 0), states, next);
        for (int state = 0; state < sample.states; ++state) {
            if (here[state] < 1e-100) continue;  // subnormal numbers are slow
            table.for_each(sample, step, state, [&](int, std::int64_t pair, double share) {
                if (pair < 0) return;
                const auto [first, end] = sample.atoms(pair);
                const auto target = [&](std::int64_t atom) {
                    return sample.reward[atom] + sample.discount * next[sample.next[atom]];
                };
                double visits = 0, sum = 0;
                for (std::int64_t atom = first; atom < end; ++atom) {
                    visits += sample.count[atom];
                    sum += sample.count[atom] * target(atom);
                }
                const double flow = here[state] * share, q = sum / visits, each = flow / visits;
                for (std::int64_t atom = first; atom < end; ++atom) {
                    out.score[atom] += flow * (target(atom) - q);
                    arriving[sample.next[atom]] += sample.discount * each * sample.count[atom];
                }
                for (int kind = 0; kind < kinds; ++kind) {
                    out.leverage[kind * pairs + pair] +=
                        flow * (targets[kind * sample.horizon + step] - q);
                }
            });
        }
        team.poll();
    }
}

}  // namespace bu
