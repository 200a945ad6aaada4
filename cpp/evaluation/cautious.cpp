#include "evaluation/cautious.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

class CautiousSweep {
  public:
    // A value where states with no data are worth the least, and how much more it might be.
    struct Value {
        double low, doubt;
    };

    CautiousSweep(const Sample& sample, Caution caution, double* shares, Team& team)
        : sample_(sample),
          caution_(caution),
          shares_(shares),
          team_(team),
          part_size_(sample.part_size(32768)),
          cells_(static_cast<std::size_t>(sample.cell_count())),
          pools_(as_size(sample.states)),
          rows_(2 * as_size(sample.states + 1)) {
        for (int state = 0; state < sample.states; ++state) {
            values(sample.horizon)[state] = discounted({caution.last[state], 0});
        }
    }

    Value* values(int step) { return &rows_[as_size(step % 2) * as_size(sample_.states + 1)]; }

    int begin(int step, const Value* next) {
        const int parts = (sample_.states - 1) / part_size_ + 1;
        team_.for_each(parts, [&](int part, int) {
            for (int state = part * part_size_; state < end_of(part); ++state) {
                measure(step, state, next);
            }
        });
        Variances all;
        for (const Pool& pool : pools_) all.add(pool.variances);
        slope_ =
            all.covariance > 0 && all.share_squares > 0 ? all.covariance / all.share_squares : 0;
        borrowed_ = std::min(all.earned_weight(), caution_.most_borrowed);
        return parts;
    }

    void operator()(int step, int part, int, const Value*, Value* values) const {
        for (int state = part * part_size_; state < end_of(part); ++state) {
            const Pool& pool = pools_[as_size(state)];
            const double borrowed =
                pool.stands_out() ? std::min(borrowed_, pool.variances.earned_weight()) : borrowed_;
            shift(step, state, pool, borrowed);
            values[state] = discounted(value(step, state, pool, borrowed));
        }
    }

  private:
    // Of reward plus next value.
    struct Moments {
        double visits = 0, mean = 0, squares = 0, doubt = 0;
        double share = 0;  // the baseline's
    };

    // The analysis of variance of cells within states.
    struct Variances {
        double within = 0, within_freedom = 0, between = 0, between_freedom = 0, contrast = 0;
        double covariance = 0, share_squares = 0;  // for the regression of means on shares

        void add(const Variances& more) {
            within += more.within;
            within_freedom += more.within_freedom;
            between += more.between;
            between_freedom += more.between_freedom;
            contrast += more.contrast;
            covariance += more.covariance;
            share_squares += more.share_squares;
        }

        // How many of its own visits the state's pool is worth to a cell.
        double earned_weight() const {
            if (within == 0) return 0;
            const double noise = within / within_freedom;
            const double signal = (between - between_freedom * noise) / contrast;
            return signal > noise * 1e-15 ? noise / signal : 1e15;
        }
    };

    struct Pool : Moments {
        Variances variances;

        // Whether its actions differ beyond doubt, whatever those of other states do. The limit
        // is a bound on the chi-squared quantile with a tail of e^-6.
        bool stands_out() const {
            const double freedom = variances.between_freedom;
            return variances.between * visits > squares * (freedom + std::sqrt(24 * freedom) + 12);
        }
    };

    struct Estimate {
        double mean, variance, doubt;
    };

    // Values are kept as the step before will count them.
    Value discounted(Value value) const {
        return {sample_.discount * value.low, sample_.discount * value.doubt};
    }
    int end_of(int part) const { return std::min((part + 1) * part_size_, sample_.states); }
    double* shares_of(int step, int state) const {
        return shares_ + sample_.row(step, state) * as_size(sample_.actions);
    }
    const Moments& own(std::int64_t cell) const { return cells_[static_cast<std::size_t>(cell)]; }

    Moments moments_of(std::int64_t cell, const Value* next) const {
        const auto [first, end] = sample_.atoms(cell);
        const double origin = sample_.reward[first] + next[sample_.next[first]].low;
        double visits = 0, sum = 0, squares = 0, doubt = 0;
        for (std::int64_t atom = first; atom < end; ++atom) {
            const Value& after = next[sample_.next[atom]];
            const double count = sample_.count[atom];
            const double gap = sample_.reward[atom] + after.low - origin;
            visits += count;
            sum += count * gap;
            squares += count * gap * gap;
            doubt += count * after.doubt;
        }
        const double mean = sum / visits;
        return {visits, origin + mean, std::max(squares - sum * mean, 0.0), doubt / visits};
    }

    void measure(int step, int state, const Value* next) {
        Pool& pool = pools_[as_size(state)] = {};
        const auto [first, end] = sample_.cells(step, state);
        double within = 0, between = 0, squared_visits = 0, covariance = 0, share_squares = 0;
        for (std::int64_t index = first; index < end; ++index) {
            Moments& cell = cells_[static_cast<std::size_t>(index)] = moments_of(index, next);
            cell.share = shares_of(step, state)[sample_.action[index]];
            const double gap = cell.mean - pool.mean, share_gap = cell.share - pool.share;
            const double part = cell.visits / (pool.visits + cell.visits);
            within += cell.squares;
            between += gap * gap * pool.visits * part;
            covariance += gap * share_gap * pool.visits * part;
            share_squares += share_gap * share_gap * pool.visits * part;
            pool.share += share_gap * part;
            squared_visits += cell.visits * cell.visits;
            pool.mean += gap * part;
            pool.doubt += (cell.doubt - pool.doubt) * part;
            pool.visits += cell.visits;
        }
        pool.squares = within + between;
        if (end - first < 2) return;
        const auto tried = static_cast<double>(end - first);
        pool.variances = {within,
                          pool.visits - tried,
                          between,
                          tried - 1,
                          pool.visits - squared_visits / pool.visits,
                          covariance,
                          share_squares};
    }

    Estimate estimate(std::int64_t index, const Pool& pool, double borrowed) const {
        const Moments& cell = own(index);
        const double each = 1 / (cell.visits + borrowed), part = borrowed * each;
        // Even a cell that borrows no mean takes one visit's worth of the pool's variance.
        const double lent = borrowed + 1;
        const double spread =
            (cell.squares + lent * pool.squares / pool.visits) / (cell.visits - 1 + lent);
        // Where the baseline's choices tend to be the better ones, its rivals borrow that too.
        const double expected = pool.mean + slope_ * (cell.share - pool.share);
        return {cell.mean + (expected - cell.mean) * part, spread * each,
                cell.doubt + (pool.doubt - cell.doubt) * part};
    }

    void shift(int step, int state, const Pool& pool, double borrowed) const {
        double* const shares = shares_of(step, state);
        const auto [first, end] = sample_.cells(step, state);
        std::int64_t best = -1;
        double best_bound = -kInfinity;
        for (std::int64_t cell = first; cell < end; ++cell) {
            if (caution_.threshold[cell] == kInfinity) continue;
            if (!sample_.allows(step, state, sample_.action[cell])) continue;
            const Estimate rival = estimate(cell, pool, borrowed);
            const double bound = rival.mean - caution_.threshold[cell] * std::sqrt(rival.variance);
            if (bound > best_bound) best = cell, best_bound = bound;
        }
        if (best < 0) return;
        const Estimate winner = estimate(best, pool, borrowed);
        // C++17 lets a lambda capture a structured binding only by a copy, and Clang insists.
        const auto for_each_loser = [&, first = first, end = end](const auto& take) {
            for (std::int64_t cell = first; cell < end; ++cell) {
                double& share = shares[sample_.action[cell]];
                if (share == 0) continue;
                const Estimate loser = estimate(cell, pool, borrowed);
                const double rounding = 1e-13 * std::abs(loser.mean);
                const double unknown = std::max(loser.doubt - winner.doubt, 0.0);
                const double lead = winner.mean - loser.mean - unknown - rounding;
                if (lead > 0) take(share, lead, loser.variance);
            }
        };
        double moved = 0, gain = 0, variance = 0;
        for_each_loser([&](double share, double lead, double its_variance) {
            moved += share;
            gain += share * lead;
            variance += share * share * its_variance;
        });
        variance += moved * moved * winner.variance;
        if (gain <= caution_.threshold[best] * std::sqrt(variance)) return;
        for_each_loser([](double& share, double, double) { share = 0; });
        shares[sample_.action[best]] += moved;
    }

    Value value(int step, int state, const Pool& pool, double borrowed) const {
        const double low = caution_.bounds[step], high = caution_.bounds[sample_.horizon + step];
        if (pool.visits == 0) return {low, high - low};
        Value sum{};
        Conduct{nullptr, shares_}.for_each(
            sample_, step, state, [&](int, std::int64_t cell, double share) {
                const Estimate q =
                    cell < 0 ? Estimate{pool.mean, 0, pool.doubt} : estimate(cell, pool, borrowed);
                sum.low += share * q.mean;
                sum.doubt += share * q.doubt;
            });
        return sum;
    }

    const Sample& sample_;
    const Caution caution_;
    double* const shares_;
    Team& team_;
    const int part_size_;
    double borrowed_ = 0, slope_ = 0;
    std::vector<Moments> cells_;
    std::vector<Pool> pools_;
    std::vector<Value> rows_;
};

}  // namespace

void improve_cautiously(const Sample& sample, Caution caution, double* shares, Team& team) {
    CautiousSweep sweep(sample, caution, shares, team);
    backward_induction(sweep, sample.horizon, team);
}

}  // namespace bu
