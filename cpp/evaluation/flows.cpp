#include "evaluation/flows.hpp"

#include <algorithm>
#include <vector>

namespace bu {

void trace_flows(const Sample& sample, Conduct conduct, const double* start, const double* values,
                 const double* worth, int kinds, Flows flows, Team& team) {
    const std::int64_t cells = sample.cell_count();
    const std::size_t states = as_size(sample.states);
    std::fill_n(flows.score, sample.atom_count(), 0.0);
    std::fill_n(flows.leverage, kinds * cells, 0.0);
    std::vector<double> rows(2 * (states + 1), 0);
    double *const next = rows.data(), *const arriving = next + states + 1;
    std::copy_n(start, states, arriving);
    for (int step = 0; step < sample.horizon; ++step) {
        double* const presence = flows.presence + sample.row(step, 0);
        std::copy_n(arriving, states, presence);
        std::fill(rows.begin(), rows.end(), 0.0);
        const bool is_last = step + 1 == sample.horizon;
        std::copy_n(is_last ? sample.final_values : values + sample.row(step + 1, 0), states, next);
        for (int state = 0; state < sample.states; ++state) {
            if (presence[state] < 1e-100) continue;  // subnormal numbers are slow
            conduct.for_each(sample, step, state, [&](int, std::int64_t cell, double share) {
                if (cell < 0) return;
                const auto [first, end] = sample.atoms(cell);
                const auto target = [&](std::int64_t atom) {
                    return sample.reward[atom] + sample.discount * next[sample.next[atom]];
                };
                double visits = 0, sum = 0;
                for (std::int64_t atom = first; atom < end; ++atom) {
                    visits += sample.count[atom];
                    sum += sample.count[atom] * target(atom);
                }
                const double flow = presence[state] * share, q = sum / visits, each = flow / visits;
                for (std::int64_t atom = first; atom < end; ++atom) {
                    flows.score[atom] += flow * (target(atom) - q);
                    arriving[sample.next[atom]] += sample.discount * each * sample.count[atom];
                }
                for (int kind = 0; kind < kinds; ++kind) {
                    flows.leverage[kind * cells + cell] +=
                        flow * (worth[kind * sample.horizon + step] - q);
                }
            });
        }
        team.poll();
    }
}

}  // namespace bu
