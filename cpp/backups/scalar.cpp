#include "backups/scalar.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "dirichlet/dirichlet_sum.hpp"
#include "engine/greedy.hpp"
#include "engine/q_table.hpp"
#include "quantile/optimistic_prior.hpp"

namespace bu {
namespace {

class ScalarBackup : public Backup<double> {
  public:
    explicit ScalarBackup(const Task& task) : task_(task) {}

    void begin_plan(const PlanRequest& request) override { request_ = &request; }
    void begin_step(const StepBounds& bounds, double* next) override {
        bounds_ = bounds;
        next_ = next;
    }

    void choose(const double* q, int first, int size, TieBreaker ties, double* values,
                std::int32_t* policy) const override {
        const int stride = task_.tiling.stride, actions = task_.actions;
        for (int state = first; state < first + size; ++state, ++q) {
            double best = q[0];
            for (int action = 1; action < actions; ++action) {
                best = std::max(best, q[action * stride]);
            }
            std::uint32_t tied = 0;
            for (int action = 0; action < actions; ++action) tied += q[action * stride] == best;
            const std::uint32_t draw = scramble(static_cast<std::uint32_t>(state) + ties.salt);
            std::uint32_t skip = ((draw & ties.mask) * tied) >> 15;
            int action = 0;
            while (action + 1 < actions && (q[action * stride] != best || skip-- != 0)) ++action;
            values[state] = best;
            policy[state] = action;
        }
    }

  protected:
    // Sets the tile's Q to value(index of the pair).
    template <class Value>
    void fill(int tile, double* q, const Value& value) const {
        const int stride = task_.tiling.stride, first = tile * stride;
        for (int i = 0; i < std::min(stride, task_.states - first); ++i) {
            for (int action = 0; action < task_.actions; ++action) {
                q[action * stride + i] = value((first + i) * task_.actions + action);
            }
        }
    }

    // Sets Q to value(pair) where there is evidence.
    template <class Value>
    void fill_tried(int tile, double* q, const Value& value) const {
        const std::size_t number = task_.tile_number(task_.layer(bounds_.step), tile);
        for (const PairEvidence& pair : request_->evidence.pairs(request_->scope, number)) {
            q[task_.tiling.position(pair.index / task_.actions, pair.index % task_.actions)] =
                value(pair);
        }
    }

    double target(const PairEvidence& pair, const Outcome& atom) const {
        const double reward =
            task_.knows_rewards() ? task_.known_reward(bounds_.step, pair.index) : atom.reward;
        return reward + (atom.terminated ? 0 : next_[atom.next_state]);
    }

    const Task& task_;
    const PlanRequest* request_ = nullptr;
    StepBounds bounds_{};
    const double* next_ = nullptr;
};

// Q is the posterior's upper quantile, by numerical integration.
class ExactQuantile : public ScalarBackup {
  public:
    ExactQuantile(const Task& task, const Recipe::Quantile& settings)
        : ScalarBackup(task),
          schedule_(task, settings),
          prior_(task, settings),
          pseudo_reward_(settings.pseudo_reward) {}

    void begin_plan(const PlanRequest& request) override {
        ScalarBackup::begin_plan(request);
        prior_.begin_plan(request);
    }

    void begin_step(const StepBounds& bounds, double* next) override {
        ScalarBackup::begin_step(bounds, next);
        schedule_.begin_layer(request_->packed, task_.layer(bounds.step), prior_.kind());
        pseudo_target_ = task_.pseudo_target(bounds, pseudo_reward_,
                                             [&] { return optimistic_next_ = best_next(); });
    }

    void back_up(int tile, double* q) override {
        const double ceiling = task_.ceiling(bounds_, pseudo_reward_);
        const PackedTile& packed = request_->packed.tile(task_.layer(bounds_.step), tile);
        fill(tile, q, [&](int pair) { return std::min(pseudo_target(pair), ceiling); });
        fill_tried(tile, q, [&](const PairEvidence& pair) {
            request_->team.poll();
            const double tail = schedule_.tail(packed, pair.index, pair.weight());
            return std::min(posterior(pair, packed).upper_quantile(std::log(tail)), ceiling);
        });
    }

  private:
    double pseudo_target(int pair) const {
        return pseudo_target_ +
               (task_.knows_rewards() ? task_.known_reward(bounds_.step, pair) : 0);
    }

    double best_next() {
        if (!prior_.begin_step(bounds_.step)) return *std::max_element(next_, next_ + task_.states);
        double best_known = -kInfinity;
        for (int state = 0; state < task_.states; ++state) {
            best_known = std::max(best_known, next_[state] + prior_.known_states()[state]);
        }
        return prior_.next_value(best_known, bounds_.next_upper);
    }

    double own_pseudo_target(const PairEvidence& pair, int level) const {
        if (!prior_.empirical_prior()) return pseudo_target(pair.index);
        const double least =
            (continuing_rewards(pair.seen).first - task_.reward.high) / task_.scale;
        const double drop = task_.scale * prior_.reward_drop(least, level);
        return task_.pseudo_target(bounds_, pseudo_reward_,
                                   [&] { return optimistic_next_ - drop; });
    }

    DirichletSum posterior(const PairEvidence& pair, const PackedTile& packed) const {
        const int level = schedule_.level(packed, pair.index, static_cast<float>(pair.weight()));
        std::vector<double> alpha{schedule_.count(level)}, targets{own_pseudo_target(pair, level)};
        pair.for_each_atom([&](const Outcome& atom) {
            alpha.push_back(atom.weight);
            targets.push_back(target(pair, atom));
        });
        return {std::move(alpha), std::move(targets)};
    }

    Schedule schedule_;
    OptimisticPrior prior_;
    std::optional<double> pseudo_reward_;
    double pseudo_target_ = 0, optimistic_next_ = 0;  // an untried pair's, and the next value in it
};

// Q is the weighted mean target. A pair without evidence is worth the lowest return, less an
// epsilon so that it loses a tie with any other.
struct EmpiricalMean : ScalarBackup {
    using ScalarBackup::ScalarBackup;

    void back_up(int tile, double* q) override {
        const double epsilon =
            1e-12 * (task_.scale + std::abs(task_.lower(0))) * (task_.horizon - bounds_.step);
        fill(tile, q, [&](int) { return bounds_.lower - epsilon; });
        fill_tried(tile, q, [&](const PairEvidence& pair) {
            const double total = pair.weight(), share = 1 / total;
            double mean = 0;
            // Pseudo-counts are too many for a division each.
            for (const Outcome& atom : pair.pseudo_counts) {
                mean += atom.weight * share * target(pair, atom);
            }
            for (const Outcome& atom : pair.seen) mean += atom.weight / total * target(pair, atom);
            return mean;
        });
    }
};

// UCRL2's extended value iteration: Q is the greatest over the models in a confidence set, which
// is an interval for the mean reward and an L1 ball for the transitions.
class ConfidenceSet : public ScalarBackup {
  public:
    ConfidenceSet(const Task& task, const Recipe::Confidence& settings)
        : ScalarBackup(task), settings_(settings) {}

    void begin_step(const StepBounds& bounds, double* next) override {
        ScalarBackup::begin_step(bounds, next);
        best_next_ = *std::max_element(next, next + task_.states);
        if (task_.may_terminate) best_next_ = std::max(best_next_, 0.0);
        if (!bounds.new_layer) return;
        const double time = static_cast<double>(request_->steps + 1) / settings_.delta;
        reward_radius_ = settings_.reward_scale * (task_.reward.high - task_.reward.low) *
                         std::sqrt(3.5 * std::log(2 * static_cast<double>(task_.pairs()) * time));
        radius_ = settings_.transition_scale *
                  std::sqrt(14.0 * task_.states * std::log(2 * task_.actions * time));
    }

    void back_up(int tile, double* q) override {
        fill(tile, q, [&](int pair) { return bounded(pair, task_.reward.high, best_next_); });
        std::vector<std::pair<double, double>> moves;  // a next value, and its frequency
        fill_tried(tile, q, [&](const PairEvidence& pair) {
            const double visits = pair.weight(), per_root = 1 / std::sqrt(std::max(visits, 1.0));
            double reward = reward_radius_ * per_root, mean = 0;
            moves.clear();
            for (const Outcome& atom : pair.seen) {
                const double share = atom.weight / visits;
                moves.emplace_back(atom.terminated ? 0 : next_[atom.next_state], share);
                reward += share * atom.reward;
                mean += share * moves.back().first;
            }
            // Half of the radius moves to the best state, from the worst ones.
            std::make_heap(moves.begin(), moves.end(), std::greater());
            auto end = moves.end();
            for (double left = radius_ * per_root / 2; left > 0 && end != moves.begin(); --end) {
                const auto [value, share] = moves.front();
                mean += std::min(left, share) * (best_next_ - value);
                left -= share;
                std::pop_heap(moves.begin(), end, std::greater());
            }
            return bounded(pair.index, std::min(reward, task_.reward.high), mean);
        });
    }

  private:
    double bounded(int pair, double reward, double next) const {
        if (task_.knows_rewards()) reward = task_.known_reward(bounds_.step, pair);
        return std::min(reward + next, bounds_.upper);
    }

    Recipe::Confidence settings_;
    double best_next_ = 0, reward_radius_ = 0, radius_ = 0;  // the radii after one visit
};

// Q is Q-learning's table. With probability `epsilon`, a state takes any allowed action instead of
// a best one. An episode meets each step once, so that can be drawn when the plan is made.
class TableLookup : public ScalarBackup {
  public:
    TableLookup(const Task& task, double epsilon) : ScalarBackup(task), epsilon_(epsilon) {}

    void back_up(int tile, double* q) override {
        const double* const table = request_->q_table->at_step(bounds_.step);
        fill(tile, q,
             [&, upper = bounds_.upper](int pair) { return std::min(table[pair], upper); });
    }

    void choose(const double* q, int first, int size, TieBreaker ties, double* values,
                std::int32_t* policy) const override {
        ScalarBackup::choose(q, first, size, ties, values, policy);
        if (epsilon_ == 0) return;
        const Key draws = request_->key / Purpose::noise / bounds_.step;
        for (int state = first; state < first + size; ++state, ++q) {
            if ((draws / state).uniform() >= epsilon_) continue;
            // Each allowed action replaces the choice so far with the chance that keeps all equal.
            for (int action = 0, allowed = 0; action < task_.actions; ++action) {
                if (q[action * task_.tiling.stride] == -kInfinity) continue;
                if ((draws / state / action).uniform() * ++allowed < 1) policy[state] = action;
            }
        }
    }

  private:
    double epsilon_;
};

// Q is whatever the caller's function returns for the whole step.
class CustomBackup : public ScalarBackup {
  public:
    CustomBackup(const Task& task, const Recipe::Custom& function)
        : ScalarBackup(task), function_(function), q_(task.pairs()) {}

    void begin_step(const StepBounds& bounds, double* next) override {
        function_(bounds, next, q_.data());
    }

    void back_up(int tile, double* q) override {
        fill(tile, q, [&](int pair) { return q_[as_size(pair)]; });
    }

  private:
    Recipe::Custom function_;
    std::vector<double> q_;
};

}  // namespace

std::unique_ptr<Planner> make_scalar_planner(const Task& task, const Recipe& recipe) {
    switch (recipe.backup) {
        case Recipe::Backup::exact:
            return greedy_planner(task, new ExactQuantile(task, recipe.quantile));
        case Recipe::Backup::empirical:
            return greedy_planner(task, new EmpiricalMean(task));
        case Recipe::Backup::ucrl:
            return greedy_planner(task, new ConfidenceSet(task, recipe.confidence));
        case Recipe::Backup::q_learning:
            return greedy_planner(task, new TableLookup(task, recipe.q_learning.epsilon));
        case Recipe::Backup::custom:
            return greedy_planner(task, new CustomBackup(task, recipe.custom));
        default:
            throw std::logic_error("this backup has no planner");
    }
}

}  // namespace bu
