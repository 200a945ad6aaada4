#include "quantile/fitted_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "support/no_fork.hpp"

namespace bu {
namespace {

struct Tail {
    double probability;  // P(Z > z)
    double excess;       // E max(Z - z, 0), its integral
};

// A Gamma law shifted and scaled to mean 0 and variance 1, tabulated from its density.
class PearsonIII {
  public:
    explicit PearsonIII(double skew) : tails_(kPoints + 1, Tail{0, 0}) {
        for (std::size_t i = kPoints; i-- > 0;) {
            const double mass = density(skew, (static_cast<double>(i) + 0.5) * kStep - kReach);
            const Tail& above = tails_[i + 1];
            tails_[i] = {above.probability + mass,
                         above.excess + (above.probability + mass / 2) * kStep};
        }
        const double total = tails_[0].probability;
        for (Tail& tail : tails_) tail = {tail.probability / total, tail.excess / total};
    }

    Tail operator()(double z) const {
        if (z <= -kReach) return {1, tails_[0].excess - kReach - z};
        const double place = (z + kReach) / kStep;
        if (place >= kPoints) return {0, 0};
        const auto i = static_cast<std::size_t>(place);
        const double rest = static_cast<double>(i + 1) - place;
        const Tail& above = tails_[i + 1];
        const double mass = (tails_[i].probability - above.probability) * rest;
        return {above.probability + mass,
                above.excess + (above.probability + mass / 2) * rest * kStep};
    }

  private:
    static constexpr double kReach = 20, kStep = 1.0 / 64;
    static constexpr std::size_t kPoints = 2560;

    static double density(double skew, double z) {
        if (skew == 0) return std::exp(-z * z / 2);
        const double shape = 4 / (skew * skew), relative = z * skew / 2;
        return relative <= -1 ? 0 : std::exp((shape - 1) * std::log1p(relative) - shape * relative);
    }

    std::vector<Tail> tails_;
};

double node(int index, int nodes, double reach) { return reach * (2.0 * index / (nodes - 1) - 1); }

const PearsonIII& pearson(int skew) {
    static const std::vector<PearsonIII> laws = [] {
        std::vector<PearsonIII> made;
        for (int i = 0; i < FittedTable::kSkews; ++i)
            made.emplace_back(node(i, FittedTable::kSkews, 2));
        return made;
    }();
    return laws[as_size(skew)];
}

// A Gamma law as a histogram, whose bins narrow toward 0, where the density may be infinite.
struct GammaBins {
    std::vector<double> edges, masses;

    GammaBins(double shape, double negligible) {
        const double deviation = std::max(1.0, std::sqrt(shape)), mode = std::max(shape, 1.0);
        const auto per_log = [&](double x) {
            return std::exp(shape * std::log(x / mode) + mode - x);
        };
        edges = {0, std::max(1e-4, shape - 8 * deviation)};
        masses = {per_log(edges[1]) / shape};
        double total = masses[0];
        while (edges.back() < shape || masses.back() > negligible * total) {
            const double low = edges.back(), high = low + std::min(0.25 * low, 0.125 * deviation);
            const double simpson =
                per_log(low) + 4 * per_log(std::sqrt(low * high)) + per_log(high);
            masses.push_back(simpson * std::log(high / low) / 6);
            edges.push_back(high);
            total += masses.back();
        }
        for (double& mass : masses) mass /= total;
    }

    double upper_quantile(double tail) const {
        std::size_t bin = masses.size();
        while (bin > 1 && (tail -= masses[bin - 1]) > 0) --bin;
        return edges[bin];
    }
};

// The x at which P(a G + s Z > x) = tail, by Newton's method on the logarithm, within a bracket.
// Integrating Z's tail over each bin of G is exact, however unequal a and s are.
double upper_quantile(const GammaBins& gamma, double a, const PearsonIII& law, double s,
                      double tail, double x) {
    const double reach = std::abs(a) * gamma.edges.back() + 20 * s, inverse = 1 / s;
    double low = -reach, high = reach;
    for (int iteration = 0; iteration < 60; ++iteration) {
        double probability = 0, density = 0;
        Tail before = law(x * inverse);
        for (std::size_t bin = 0; bin < gamma.masses.size(); ++bin) {
            const Tail after = law((x - a * gamma.edges[bin + 1]) * inverse);
            const double height =
                gamma.masses[bin] / (a * (gamma.edges[bin + 1] - gamma.edges[bin]));
            probability += height * s * (after.excess - before.excess);
            density += height * (after.probability - before.probability);
            before = after;
        }
        (probability > tail ? low : high) = x;
        const double error = std::log(probability / tail), next = x + error * probability / density;
        const bool inside = next >= low && next <= high;
        x = inside ? next : (low + high) / 2;
        if (inside && std::abs(error) < 0.01 * (1 - tail)) break;
    }
    return x;
}

// Stores each point of a grid beside the one in the next row.
void pair_rows(const float* grid, int rows, int columns, float* entry) {
    for (int point = 0; point < rows * columns; ++point) {
        *entry++ = grid[point];
        *entry++ = grid[std::min(point + columns, rows * columns - 1)];
    }
}

std::mutex making_tables;

struct TableLock {
    const NoFork no_fork{};
    const std::lock_guard<std::mutex> lock{making_tables};
};

}  // namespace

std::shared_ptr<FittedTable> FittedTable::shared(double prior_count, double first_tail,
                                                 bool count_rises) {
    const TableLock lock;
    static std::map<std::tuple<double, double, bool>, std::shared_ptr<FittedTable>> tables;
    if (tables.size() > 64) tables.clear();
    std::shared_ptr<FittedTable>& table = tables[{prior_count, first_tail, count_rises}];
    if (!table) table = std::make_shared<FittedTable>(prior_count, first_tail, count_rises);
    return table;
}

FittedTable::FittedTable(double prior_count, double first_tail, bool count_rises)
    : prior_count_(prior_count),
      first_tail_(first_tail),
      count_rises_(count_rises),
      entries_(beta_start(Schedule::kLevels)) {
    // The grid is finest where G and Z weigh alike. For a small prior count, G's quantile is far
    // below its deviation, so the unit lies between the two.
    const double deviation = std::sqrt(prior_count);
    const double quantile = GammaBins(prior_count, 1e-6).upper_quantile(first_tail);
    unit_ = std::sqrt(deviation * std::clamp(quantile, deviation / 16, deviation));
}

void FittedTable::make(int level) {
    const TableLock lock;
    if (ready_[level].load()) return;
    const double tail = Schedule::tail_at(first_tail_, level);
    const double count = Schedule::count_at(prior_count_, count_rises_ ? level : 0);
    const GammaBins gamma(count, 1e-4 * std::min(tail, 1 - tail));
    float grid[kMixes * kSkews];
    for (int mix = 0; mix < kMixes; ++mix) {
        const double share = node(mix, kMixes, 1);
        const double a = (share == 0 ? 1e-5 : share) / unit_,
                     s = std::max(1 - std::abs(share), 1e-7);
        float* const row = grid + mix * kSkews;
        for (int skew = 0; skew < kSkews; ++skew) {
            double guess = skew > 0 ? row[skew - 1] : a * count;
            if (skew > 0 && mix > 0) guess += row[skew - kSkews] - row[skew - kSkews - 1];
            row[skew] = static_cast<float>(upper_quantile(gamma, a, pearson(skew), s, tail, guess));
        }
    }
    pair_rows(grid, kMixes, kSkews, &entries_[as_size(level * kSize)]);
    ready_[level].store(true, std::memory_order_release);
}

void FittedTable::make_beta(int level) {
    const TableLock lock;
    if (beta_ready_[level].load()) return;
    float grid[BetaGrid::kNodes * BetaGrid::kNodes];
    BetaGrid::make(Schedule::tail_at(first_tail_, level), grid);
    pair_rows(grid, BetaGrid::kNodes, BetaGrid::kNodes, &entries_[as_size(beta_start(level))]);
    beta_ready_[level].store(true, std::memory_order_release);
}

}  // namespace bu
