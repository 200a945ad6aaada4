#include "evaluation/safe_improvement.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

class SafeImprovementSweep {
  public:
    // A value where states with no data are worth the least, and how much more it might be.
    struct Value {
        double low, width;
    };

    SafeImprovementSweep(const Sample& sample, SafetyRule rule, double* shares, Team& team)
        : sample_(sample),
          rule_(rule),
          shares_(shares),
          team_(team),
          part_size_(sample.part_size(32768)),
          pairs_(static_cast<std::size_t>(sample.pair_count())),
          pools_(as_size(sample.states)),
          rows_(2 * as_size(sample.states + 1)) {
        for (int state = 0; state < sample.states; ++state) {
            values(sample.horizon)[state] = discounted({rule.last[state], 0});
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
        shrinkage_ = std::min(all.earned_weight(), rule_.most_shrinkage);
        return parts;
    }

    void operator()(int step, int part, int, const Value*, Value* values) const {
        for (int state = part * part_size_; state < end_of(part); ++state) {
            const Pool& pool = pools_[as_size(state)];
            const double shrinkage = pool.stands_out()
                                         ? std::min(shrinkage_, pool.variances.earned_weight())
                                         : shrinkage_;
            shift(step, state, pool, shrinkage);
            values[state] = discounted(value(step, state, pool, shrinkage));
        }
    }

  private:
    // Of reward plus next value.
    struct Moments {
        double visits = 0, mean = 0, squares = 0, width = 0;
        double share = 0;  // the baseline's
    };

    // The analysis of variance of pairs within states.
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

        // How many of its own visits the state's pool is worth to a pair.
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
        double mean, variance, width;
    };

    // Values are kept as the step before will count them.
    Value discounted(Value value) const {
        return {sample_.discount * value.low, sample_.discount * value.width};
    }
    int end_of(int part) const { return std::min((part + 1) * part_size_, sample_.states); }
    double* shares_of(int step, int state) const {
        return shares_ + sample_.row(step, state) * as_size(sample_.actions);
    }
    const Moments& own(std::int64_t pair) const { return pairs_[static_cast<std::size_t>(pair)]; }

    Moments moments_of(std::int64_t pair, const Value* next) const {
        const auto [first, end] = sample_.atoms(pair);
        const double origin = sample_.reward[first] + next[sample_.next[first]].low;
        double visits = 0, sum = 0, squares = 0, width = 0;
        for (std::int64_t atom = first; atom < end; ++atom) {
            const Value& after = next[sample_.next[atom]];
            const double count = sample_.count[atom];
            const double gap = sample_.reward[atom] + after.low - origin;
            visits += count;
            sum += count * gap;
            squares += count * gap * gap;
            width += count * after.width;
        }
        const double mean = sum / visits;
        return {visits, origin + mean, std::max(squares - sum * mean, 0.0), width / visits};
    }

    void measure(int step, int state, const Value* next) {
        Pool& pool = pools_[as_size(state)] = {};
        const auto [first, end] = sample_.pairs(step, state);
        double within = 0, between = 0, squared_visits = 0, covariance = 0, share_squares = 0;
        for (std::int64_t index = first; index < end; ++index) {
            Moments& pair = pairs_[static_cast<std::size_t>(index)] = moments_of(index, next);
            pair.share = shares_of(step, state)[sample_.action[index]];
            const double gap = pair.mean - pool.mean, share_gap = pair.share - pool.share;
            const double part = pair.visits / (pool.visits + pair.visits);
            within += pair.squares;
            between += gap * gap * pool.visits * part;
            covariance += gap * share_gap * pool.visits * part;
            share_squares += share_gap * share_gap * pool.visits * part;
            pool.share += share_gap * part;
            squared_visits += pair.visits * pair.visits;
            pool.mean += gap * part;
            pool.width += (pair.width - pool.width) * part;
            pool.visits += pair.visits;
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

    Estimate estimate(std::int64_t index, const Pool& pool, double shrinkage) const {
        const Moments& pair = own(index);
        const double each = 1 / (pair.visits + shrinkage), part = shrinkage * each;
        // Even a pair that is not shrunk takes one visit's worth of the pool's variance.
        const double lent = shrinkage + 1;
        const double spread =
            (pair.squares + lent * pool.squares / pool.visits) / (pair.visits - 1 + lent);
        // Where the baseline's choices tend to be the better ones, the shrinkage follows that
        // trend.
        const double expected = pool.mean + slope_ * (pair.share - pool.share);
        return {pair.mean + (expected - pair.mean) * part, spread * each,
                pair.width + (pool.width - pair.width) * part};
    }

    void shift(int step, int state, const Pool& pool, double shrinkage) const {
        double* const shares = shares_of(step, state);
        const auto [first, end] = sample_.pairs(step, state);
        std::int64_t best = -1;
        double best_bound = -kInfinity;
        for (std::int64_t pair = first; pair < end; ++pair) {
            if (rule_.threshold[pair] == kInfinity) continue;
            if (!sample_.allows(step, state, sample_.action[pair])) continue;
            const Estimate rival = estimate(pair, pool, shrinkage);
            const double bound = rival.mean - rule_.threshold[pair] * std::sqrt(rival.variance);
            if (bound > best_bound) best = pair, best_bound = bound;
        }
        if (best < 0) return;
        const Estimate winner = estimate(best, pool, shrinkage);
        // C++17 lets a lambda capture a structured binding only by a copy, and Clang insists.
        const auto for_each_loser = [&, first = first, end = end](const auto& take) {
            for (std::int64_t pair = first; pair < end; ++pair) {
                double& share = shares[sample_.action[pair]];
                if (share == 0) continue;
                const Estimate loser = estimate(pair, pool, shrinkage);
                const double rounding = 1e-13 * std::abs(loser.mean);
                const double unknown = std::max(loser.width - winner.width, 0.0);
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
        if (gain <= rule_.threshold[best] * std::sqrt(variance)) return;
        for_each_loser([](double& share, double, double) { share = 0; });
        shares[sample_.action[best]] += moved;
    }

    Value value(int step, int state, const Pool& pool, double shrinkage) const {
        const double low = rule_.bounds[step], high = rule_.bounds[sample_.horizon + step];
        if (pool.visits == 0) return {low, high - low};
        Value sum{};
        PolicyTable{nullptr, shares_}.for_each(
            sample_, step, state, [&](int, std::int64_t pair, double share) {
                const Estimate q =
                    pair < 0 ? Estimate{pool.mean, 0, pool.width} : estimate(pair, pool, shrinkage);
                sum.low += share * q.mean;
                sum.width += share * q.width;
            });
        return sum;
    }

    const Sample& sample_;
    const SafetyRule rule_;
    double* const shares_;
    Team& team_;
    const int part_size_;
    double shrinkage_ = 0, slope_ = 0;
    std::vector<Moments> pairs_;
    std::vector<Pool> pools_;
    std::vector<Value> rows_;
};

}  // namespace

void improve_safely(const Sample& sample, SafetyRule rule, double* shares, Team& team) {
    SafeImprovementSweep sweep(sample, rule, shares, team);
    backward_induction(sweep, sample.horizon, team);
}

}  // namespace bu
