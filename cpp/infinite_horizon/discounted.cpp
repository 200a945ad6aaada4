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
    PolicyIteration(const Choices& choices, double discount, double* values, std::int64_t* policy,
                    Team& team)
        : choices_(choices),
          states_(as_size(choices.states)),
          discount_(discount),
          values_(values),
          policy_(policy),
          team_(team),
          band_(choices),
          residuals_(states_),
          lead_(states_, -kInfinity),
          before_(states_, 0) {
        std::fill_n(values, states_ + 1, 0.0);
        std::fill_n(policy, states_, -1);
        if (band_.width() > kNarrow) sweeper_.emplace(choices, discount);
    }

    Proof run(double aim, double inexactness) {
        double last_radius = kInfinity, last_changed = kInfinity;
        for (int round = 0, failures = 0;; ++round) {
            const Backup backup = back_up();
            const double centre = choices_.ends ? 0 : (backup.low + backup.high) / 2;
            const double radius = std::max(backup.high - centre, centre - backup.low);
            const double size = 3 * backup.size + std::abs(centre) + radius;
            const double goal = std::max(aim, 2 * kRoundoff * size);
            const bool stuck = backup.changed == 0 || radius < inexactness * size;
            failures += stuck && radius > last_radius / 2 && !sweeper_;
            if (!(radius > goal) || failures > 4 || round > kMostRounds + choices_.states) {
                return prove(backup, (inexactness + 4 * kRoundoff) * size);
            }
            last_radius = radius;
            if (sweeper_) {
                const double share = static_cast<double>(backup.changed) / choices_.states;
                const double next = std::max(0.7 * goal, radius * std::clamp(share, 1e-5, 0.2));
                const double rate = sweeper_->correct(residuals_.data(), centre, radius, next,
                                                      kSlowest, values_, team_);
                if (!(rate <= kSlowest) || round >= kMostSweptRounds) sweeper_.reset();
                level_ = centre;
            } else {
                const double share = round < 2 * kMostSweptRounds ? 1e-4 : 1e-10;
                // Changes that do not die down are a front that moves a little each round.
                const bool spread = backup.changed > 0.6 * last_changed;
                failures += !eliminate(std::max(goal / 2, radius * share), spread);
            }
            last_changed = backup.changed;
        }
    }

  private:
    static constexpr double kSlowest = 0.88;
    static constexpr int kMostSweptRounds = 30, kMostRounds = 1000;
    static constexpr std::size_t kPart = 1024, kNarrow = 8;

    struct Backup {
        double low = kInfinity, high = -kInfinity;  // of the residuals
        double size = 0;                            // of the values
        int changed = 0;
    };

    double q_value(std::int64_t row) const {
        if (all_zero_) return choices_.reward[row];
        return choices_.reward[row] + discount_ * choices_.mean(row, values_);
    }

    struct Best {
        std::int64_t row;
        double value, second;
    };

    Best best_of(std::size_t state) const {
        Best best{choices_.first_row[state], -kInfinity, -kInfinity};
        for (auto row = best.row; row < choices_.first_row[state + 1]; ++row) {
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
        double low = choices_.ends ? 0 : kInfinity, high = -low, size = 0;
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
                if (state + 16 < states_) choices_.prefetch(choices_.first_row[state + 16]);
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

    // MacQueen's bounds, around the values after the backup.
    Proof prove(Backup backup, double rounding) {
        for (std::size_t state = 0; state < states_; ++state) values_[state] += residuals_[state];
        const double steps = discount_ / (1 - discount_);
        const double centre = choices_.ends ? 0 : (backup.low + backup.high) / 2;
        const double radius = std::max(backup.high - centre, centre - backup.low);
        return {steps * centre, steps * radius + rounding / (1 - discount_)};
    }

    // In place, so that news travels the length of a corridor in one pass.
    void improve(std::size_t state) {
        const Best best = best_of(state);
        values_[state] = best.value - level_;
        if (best.row != policy_[state]) policy_[state] = best.row, lead_[state] = -kInfinity;
        if (state % kPart == 0) team_.poll();
    }

    // Calls move(to, weight) for each move of a state's equation. Fills its residual, and returns
    // its leak.
    template <class Move>
    double read_equation(std::size_t state, const Move& move) {
        const std::int64_t row = policy_[state];
        double leak = 1 - discount_, rise = 0;
        for (auto entry = choices_.first[row]; entry < choices_.first[row + 1]; ++entry) {
            const std::size_t to = as_size(choices_.successor[entry]);
            const double weight = discount_ * choices_.probability[entry];
            rise += weight * (values_[to] - values_[state]);
            if (to == states_) leak += weight;
            if (to != states_ && to != state) move(to, weight);
        }
        residuals_[state] = choices_.reward[row] - level_ - (1 - discount_) * values_[state] + rise;
        if (state % kPart == 0) team_.poll();
        return leak;
    }

    // Turns the residuals into the correction that they call for.
    bool solve_equations(double aim) {
        if (band_.width() <= Band::kWidest) {
            for (std::size_t place = 0; place < states_; ++place) {
                const std::size_t state = band_.state_at(place);
                const double leak = read_equation(state, [&](std::size_t to, double weight) {
                    band_.add_move(place, to, weight);
                });
                band_.end_row(place, leak, residuals_[state]);
            }
            band_.finish(residuals_.data());
            return true;
        }
        chain_.moves.clear(), chain_.leak.clear();
        for (std::size_t state = 0; state < states_; ++state) {
            chain_.leak.push_back(read_equation(state, [&](std::size_t to, double weight) {
                chain_.moves.links.push_back({weight, to});
            }));
            chain_.moves.end_row();
        }
        return solver_.solve(chain_, residuals_, aim, team_);
    }

    bool eliminate(double aim, bool spread) {
        for (std::size_t state = 0; spread && state < states_; ++state) improve(state);
        for (std::size_t state = states_; spread && state-- > 0;) improve(state);
        const bool solved = solve_equations(aim);
        double low = kInfinity, high = -kInfinity;
        for (std::size_t state = 0; state < states_; ++state) {
            values_[state] += residuals_[state];
            low = std::min(low, values_[state]), high = std::max(high, values_[state]);
        }
        if (!choices_.ends && (low > 0 || high < 0)) {
            const double middle = (low + high) / 2;
            for (std::size_t state = 0; state < states_; ++state) values_[state] -= middle;
            level_ += (1 - discount_) * middle;
        }
        return solved;
    }

    const Choices& choices_;
    const std::size_t states_;
    const double discount_;
    double* const values_;  // relative: the true ones are level_ / (1 - discount) higher
    std::int64_t* const policy_;
    Team& team_;
    double level_ = 0, size_ = 0;
    bool all_zero_ = true;  // the values, until the first backup is done
    Band band_;
    std::optional<Sweeper> sweeper_;  // for as long as sweeps converge fast
    Chain chain_;
    ChainSolver solver_;
    std::vector<double> residuals_, lead_, before_;
};

}  // namespace

Proof solve_discounted(const Choices& choices, double discount, double aim, double inexactness,
                       double* values, std::int64_t* policy, Team& team) {
    return PolicyIteration(choices, discount, values, policy, team).run(aim, inexactness);
}

}  // namespace bu
