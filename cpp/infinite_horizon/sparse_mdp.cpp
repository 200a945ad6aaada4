#include "infinite_horizon/sparse_mdp.hpp"

#include <algorithm>
#include <cmath>

namespace bu {

double fill_mean_rewards(std::int64_t rows, const std::int64_t* first, const double* probability,
                         const double* reward, double* means) {
    double worst = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
        double mean = 0, size = 0, total = 0;
        for (std::int64_t entry = first[row]; entry < first[row + 1]; ++entry) {
            const double term = probability[entry] * reward[entry];
            mean += term, size += std::abs(term), total += probability[entry];
        }
        if (total == 0) {
            means[row] = -kInfinity;
            continue;
        }
        const double rounding = static_cast<double>(first[row + 1] - first[row] + 2) * kRoundoff;
        means[row] = std::abs(mean) <= rounding * size ? 0 : mean / total;
        worst = std::max(worst, std::abs(total - 1) + 2 * rounding);
    }
    return worst;
}

void fill_advantages(const SparseMdp& mdp, const double* values, double discount,
                     double* advantages, double* slack, Team& team) {
    constexpr int kPart = 1024;
    team.for_each((mdp.states - 1) / kPart + 1, [&](int part, int) {
        const int end = std::min((part + 1) * kPart, mdp.states);
        for (int state = part * kPart; state < end; ++state) {
            const double decay = (1 - discount) * values[state];
            for (auto row = mdp.first_row[state]; row < mdp.first_row[state + 1]; ++row) {
                const std::int64_t first = mdp.first[row], last = mdp.first[row + 1];
                double rise = 0, size = 0, total = 0;
                for (std::int64_t entry = first; entry < last; ++entry) {
                    const double term =
                        mdp.probability[entry] * (values[mdp.successor[entry]] - values[state]);
                    rise += term, size += std::abs(term), total += mdp.probability[entry];
                }
                advantages[row] = -kInfinity, slack[row] = 0;
                if (first == last) continue;
                advantages[row] = mdp.reward[row] - decay + discount * rise / total;
                slack[row] = kRoundoff * (static_cast<double>(2 * (last - first) + 4) * size +
                                          4 * (std::abs(mdp.reward[row]) + std::abs(decay)));
            }
        }
    });
}

}  // namespace bu
