#include "infinite_horizon/discounted.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "infinite_horizon/band.hpp"
#include "infinite_horizon/chain.hpp"
#include "infinite_horizon/sweeper.hpp"

namespace bu {
namespace {

// Each round backs up every state, which improves the policy and bounds the error, and then
// corrects the values for that policy: by sweeps while they converge fast, and else by elimination.
// A narrow band is eliminated from the start, as that costs no more than a few sweeps.
class PolicyIteration {
  public:
    PolicyIteration(const SparseMdp& mdp, double discount, double* values, std::int64_t* policy,
                    Team& team)
        : mdp_(mdp),
          states_(as_size(mdp.states)),
          discount_(discount),
          values_(values),
          policy_(policy),
          team_(team),
          band_(mdp),
          residuals_(states_),
          lead_(states_, -kInfinity),
          before_(states_, 0) {
        std::fill_n(values, states_ + 1, 0.0);
        std::fill_n(policy, states_, -1);
        if (band_.width() > kNarrow) sweeper_.emplace(mdp, discount);
    }

    ErrorBound run(double aim, double inexactness) {
        double last_radius = kInfinity, last_changed = kInfinity, blown_up = kInfinity;
        for (int round = 0, failures = 0;; ++round) {
            const Backup backup = back_up();
            const double centre = mdp_.ends ? 0 : (backup.low + backup.high) / 2;
            const double radius = std::max(backup.high - centre, centre - backup.low);
            const double size = 3 * backup.size + std::abs(centre) + radius;
            const double goal = std::max(aim, 2 * kRoundoff * size);
            const bool stuck = backup.changed == 0 || radius < inexactness * size;
            failures += stuck && radius > last_radius / 2 && !sweeper_;
            if (!(radius > goal) || failures > 4 || round > kMostRounds + mdp_.states) {
                return prove(backup, (inexactness + 4 * kRoundoff) * size);
            }
            last_radius = radius;
            if (round == 0) blown_up = 1000 * radius;
            if (sweeper_) {
                const double share = static_cast<double>(backup.changed) / mdp_.states;
                const double next = std::max(0.7 * goal, radius * std::clamp(share, 1e-5, 0.2));
                const double rate = sweeper_->correct(residuals_.data(), centre, radius, next,
                                                      slowest_, values_, team_);
                if (rate > slowest_ && slowest_ == kSlowest && !has_cheap_factors()) {
                    slowest_ = kSlowestBesideRoughFactors;
                }
                if (!(rate <= slowest_) || round >= kMostSweptRounds) sweeper_.reset();
                level_ = centre;
            } else if (radius > blown_up && band_.width() > Band::kWidest) {
                restart_by_continuation();
                blown_up = kInfinity;
            } else {
                const double share = round < kMostRoughRounds ? 1e-4 : 1e-10;
                // Changes that do not die down are a front that moves a little each round.
                const bool spread = backup.changed > 0.6 * last_changed;
                failures += !eliminate(std::max(goal / 2, radius * share), spread);
            }
            last_changed = backup.changed;
        }
    }

  private:
    // The rates of convergence at which sweeps cost as much as exact factors, and as rough ones.
    static constexpr double kSlowest = 0.88, kSlowestBesideRoughFactors = 0.992;
    static constexpr int kMostSweptRounds = 45, kMostRoughRounds = 60, kMostRounds = 1000;
    static constexpr std::size_t kPart = 1024, kNarrow = 8;

    struct Backup {
        double low = kInfinity, high = -kInfinity;  // of the residuals
        double size = 0;                            // of the values
        int changed = 0;
    };

    double q_value(std::int64_t row) const {
        if (all_zero_) return mdp_.reward[row];
        return mdp_.reward[row] + discount_ * mdp_.mean(row, values_);
    }

    struct Best {
        std::int64_t row;
        double value, second;
    };

    Best best_of(std::size_t state) const {
        Best best{mdp_.first_row[state], -kInfinity, -kInfinity};
        for (auto row = best.row; row < mdp_.first_row[state + 1]; ++row) {
            const double q = q_value(row);
            best.row += (row - best.row) * (q > best.value);
            best.second = std::max(best.second, std::min(best.value, q));
            best.value = std::max(best.value, q);
        }
        return best;
    }

    // Hastings' test: two rows' Q move apart by at most the range of the change in the values. A
    // state whose row leads by more than that has its other rows left unread.
    double drift() {
        double low = mdp_.ends ? 0 : kInfinity, high = -low, size = 0;
        for (std::size_t state = 0; state < states_; ++state) {
            const double change = values_[state] - before_[state];
            low = std::min(low, change), high = std::max(high, change);
            size = std::max(size, std::abs(before_[state] = values_[state]));
        }
        size_ = size;
        return (high - low) * (1 + 1e-9) + 1e-9 * size;
    }

    Backup back_up() {
        const double drifted = drift();
        std::vector<Backup> parts((states_ - 1) / kPart + 1);
        team_.for_each(static_cast<int>(parts.size()), [&](int part, int) {
            Backup found;
            const std::size_t end = std::min(as_size(part + 1) * kPart, states_);
            for (std::size_t state = as_size(part) * kPart; state < end; ++state) {
                if (state + 16 < states_) mdp_.prefetch(mdp_.first_row[state + 16]);
                double value;
                if ((lead_[state] -= drifted) > 0) {
                    value = q_value(policy_[state]);
                } else {
                    const Best best = best_of(state);
                    value = best.value;
                    lead_[state] = value - best.second - 1e-9 * std::abs(value);
                    if (best.row != policy_[state]) {
                        ++found.changed;
                        policy_[state] = best.row;
                        if (sweeper_) sweeper_->follow(static_cast<int>(state), best.row);
                    }
                }
                const double residual = residuals_[state] = value - values_[state];
                found.low = std::min(found.low, residual);
                found.high = std::max(found.high, residual);
            }
            parts[as_size(part)] = found;
        });
        team_.poll();
        all_zero_ = false;
        Backup all;
        all.size = size_;
        for (const Backup& part : parts) {
            all.low = std::min(all.low, part.low), all.high = std::max(all.high, part.high);
            all.changed += part.changed;
        }
        return all;
    }

    // With a discount near 1, poor policies trap states in wells that take ages to leave. Their
    // equations are ill-conditioned, and their values mislead the next policy. So this starts
    // again by a continuation method: a round each at discounts that rise towards the real one.
    void restart_by_continuation() {
        const double target = discount_;
        std::fill_n(values_, states_, 0.0);
        level_ = 0;
        for (double leak = 0.02; leak > 1 - target;) {
            set_discount(1 - leak);
            const Backup backup = back_up();
            eliminate(1e-3 * (backup.high - backup.low), true);
            leak /= backup.changed > mdp_.states / 20 ? 1.5 : 4;
        }
        set_discount(target);
    }

    void set_discount(double discount) {
        discount_ = discount;
        std::fill(lead_.begin(), lead_.end(), -kInfinity);
    }

    // MacQueen's bounds, around the values after the backup.
    ErrorBound prove(Backup backup, double rounding) {
        for (std::size_t state = 0; state < states_; ++state) values_[state] += residuals_[state];
        const double steps = discount_ / (1 - discount_);
        const double centre = mdp_.ends ? 0 : (backup.low + backup.high) / 2;
        const double radius = std::max(backup.high - centre, centre - backup.low);
        return {steps * centre, steps * radius + rounding / (1 - discount_)};
    }

    // A Gauss-Seidel backup, so that a change travels the length of a corridor in one pass.
    void improve(std::size_t state) {
        const Best best = best_of(state);
        values_[state] = best.value - level_;
        if (best.row != policy_[state]) policy_[state] = best.row, lead_[state] = -kInfinity;
        if (state % kPart == 0) team_.poll();
    }

    // Calls move(to, weight) for each move of a state's equation. Fills its residual, and returns
    // its leak.
    template <class Move>
    double read_equation(std::size_t state, std::int64_t row, const Move& move) {
        double leak = 1 - discount_, rise = 0;
        for (auto entry = mdp_.first[row]; entry < mdp_.first[row + 1]; ++entry) {
            const std::size_t to = as_size(mdp_.successor[entry]);
            const double weight = discount_ * mdp_.probability[entry];
            rise += weight * (values_[to] - values_[state]);
            if (to == states_) leak += weight;
            if (to != states_ && to != state) move(to, weight);
        }
        residuals_[state] = mdp_.reward[row] - level_ - (1 - discount_) * values_[state] + rise;
        if (state % kPart == 0) team_.poll();
        return leak;
    }

    // With `improving`, each state takes the row that is best once the states before it have been
    // eliminated, as in the method of Brennan and Schwartz. That never lowers a value, and a better
    // choice travels the whole band in one pass, where backups would fade on the way.
    void solve_band(bool improving) {
        if (improving) band_.reverse();
        for (std::size_t place = 0; place < states_; ++place) {
            const std::size_t state = band_.state_at(place);
            const auto take = [&](std::int64_t row) {
                const double leak = read_equation(state, row, [&](std::size_t to, double weight) {
                    band_.add_move(place, to, weight);
                });
                return band_.end_row(place, leak, residuals_[state]);
            };
            double best = take(policy_[state]);
            if (!improving) continue;
            const std::int64_t own = policy_[state];
            for (auto row = mdp_.first_row[state]; row < mdp_.first_row[state + 1]; ++row) {
                if (row == own || mdp_.reward[row] == -kInfinity) continue;
                if (const double rise = take(row); rise > best) {
                    best = rise, policy_[state] = row, lead_[state] = -kInfinity;
                }
            }
            take(policy_[state]);
        }
        band_.finish(residuals_.data());
    }

    bool solve_chain(double aim, bool improving) {
        for (std::size_t state = 0; improving && state < states_; ++state) improve(state);
        for (std::size_t state = states_; improving && state-- > 0;) improve(state);
        read_chain();
        return solver_.solve(chain_, residuals_, aim, team_);
    }

    bool has_cheap_factors() {
        if (band_.width() <= Band::kWidest) return true;
        read_chain();
        return solver_.is_cheap(chain_, team_);
    }

    void read_chain() {
        chain_.moves.clear(), chain_.leak.clear();
        for (std::size_t state = 0; state < states_; ++state) {
            chain_.leak.push_back(
                read_equation(state, policy_[state], [&](std::size_t to, double weight) {
                    chain_.moves.links.push_back({weight, to});
                }));
            chain_.moves.end_row();
        }
    }

    // A chain whose states are numbered out of order may still be a band.
    void look_for_band() {
        Chain all;
        all.leak.resize(states_);
        for (std::size_t state = 0; state < states_; ++state) {
            const std::int64_t last = mdp_.first[mdp_.first_row[state + 1]];
            for (auto entry = mdp_.first[mdp_.first_row[state]]; entry < last; ++entry) {
                const std::size_t to = as_size(mdp_.successor[entry]);
                if (to != states_) all.moves.links.push_back({1, to});
            }
            all.moves.end_row();
        }
        band_.try_order(mdp_, reverse_cuthill_mckee(all));
    }

    bool eliminate(double aim, bool spread) {
        if (spread && band_.width() > Band::kWidest && ++spread_rounds_ == 2) look_for_band();
        bool solved = true;
        if (band_.width() <= Band::kWidest) {
            solve_band(spread);
        } else {
            solved = solve_chain(aim, spread);
        }
        double low = kInfinity, high = -kInfinity;
        for (std::size_t state = 0; state < states_; ++state) {
            values_[state] += residuals_[state];
            low = std::min(low, values_[state]), high = std::max(high, values_[state]);
        }
        if (!mdp_.ends && (low > 0 || high < 0)) {
            const double middle = (low + high) / 2;
            for (std::size_t state = 0; state < states_; ++state) values_[state] -= middle;
            level_ += (1 - discount_) * middle;
        }
        return solved;
    }

    const SparseMdp& mdp_;
    const std::size_t states_;
    double discount_;
    double* const values_;  // relative: the true ones are level_ / (1 - discount) higher
    std::int64_t* const policy_;
    Team& team_;
    double level_ = 0, size_ = 0, slowest_ = kSlowest;
    int spread_rounds_ = 0;
    bool all_zero_ = true;  // the values, until the first backup is done
    Band band_;
    std::optional<Sweeper> sweeper_;  // for as long as sweeps converge fast
    Chain chain_;
    ChainSolver solver_;
    std::vector<double> residuals_, lead_, before_;
};

}  // namespace

ErrorBound solve_discounted(const SparseMdp& mdp, double discount, double aim, double inexactness,
                            double* values, std::int64_t* policy, Team& team) {
    return PolicyIteration(mdp, discount, values, policy, team).run(aim, inexactness);
}

}  // namespace bu
