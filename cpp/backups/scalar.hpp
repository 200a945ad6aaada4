#pragma once

// Backups that take one cell at a time, in double precision and in the rewards' own units.
namespace bu::BU_ISA {

class ScalarBackup {
  public:
    using Real = double;

    explicit ScalarBackup(const Task& task) : task_(task) {}

    void begin_plan(const PlanRequest& request) { request_ = &request; }
    void begin_step(int step, double* next) { step_ = step, next_ = next; }
    double natural(double q) const { return q; }

  protected:
    const Tile& data(int tile) const { return request_->counts.tile(task_.layer(step_), tile); }

    // Sets the tile's Q to value(index of the cell).
    template <class Value>
    void fill(int tile, double* q, const Value& value) const {
        const int stride = task_.tiling.stride, first = tile * stride;
        for (int i = 0; i < std::min(stride, task_.states - first); ++i) {
            for (int action = 0; action < task_.actions; ++action) {
                q[action * stride + i] = value((first + i) * task_.actions + action);
            }
        }
    }

    // Sets Q to value(cell) where there is data.
    template <class Value>
    void fill_tried(int tile, double* q, const Value& value) const {
        for (const Cell& cell : data(tile).cells) {
            if (cell.planned.empty()) continue;
            q[task_.tiling.position(cell.index / task_.actions, cell.index % task_.actions)] =
                value(cell);
        }
    }

    double target(const Cell& cell, const Atom& atom) const {
        const double reward =
            task_.knows_rewards() ? task_.known_reward(step_, cell.index) : atom.reward;
        return reward + (atom.terminated ? 0 : next_[atom.next_state]);
    }

    const Task& task_;
    const PlanRequest* request_ = nullptr;
    int step_ = 0;
    const double* next_ = nullptr;
};

// Q is the posterior's upper quantile, by numerical integration.
class ExactQuantile : public ScalarBackup {
  public:
    ExactQuantile(const Task& task, const Recipe& recipe, Key)
        : ScalarBackup(task),
          schedule_(task, recipe),
          pseudo_reward_(recipe.find("pseudo_reward")) {}

    void begin_step(int step, double* next) {
        ScalarBackup::begin_step(step, next);
        schedule_.begin_layer(request_->counts, task_.layer(step));
        pseudo_target_ = task_.pseudo_target(
            step, pseudo_reward_, [&] { return *std::max_element(next, next + task_.states); });
    }

    void operator()(int tile, double* q) const {
        const double ceiling = task_.ceiling(step_, pseudo_reward_);
        fill(tile, q, [&](int cell) { return std::min(pseudo_target(cell), ceiling); });
        fill_tried(tile, q, [&](const Cell& cell) {
            request_->team.poll();
            const double tail = schedule_.tail(data(tile), cell);
            return std::min(posterior(cell).upper_quantile(std::log(tail)), ceiling);
        });
    }

  private:
    double pseudo_target(int cell) const {
        return pseudo_target_ + (task_.knows_rewards() ? task_.known_reward(step_, cell) : 0);
    }

    DirichletSum posterior(const Cell& cell) const {
        std::vector<double> alpha{schedule_.prior_count}, targets{pseudo_target(cell.index)};
        for (const Atom& atom : cell.planned) {
            alpha.push_back(static_cast<double>(atom.count));
            targets.push_back(target(cell, atom));
        }
        return {std::move(alpha), std::move(targets)};
    }

    Schedule schedule_;
    std::optional<double> pseudo_reward_;
    double pseudo_target_ = 0;
};

// Q is the empirical mean target. An untried cell is worth the lowest return, less a trifle so
// that it loses a tie with a tried one.
struct EmpiricalMean : ScalarBackup {
    EmpiricalMean(const Task& task, const Recipe&, Key) : ScalarBackup(task) {}

    void operator()(int tile, double* q) const {
        const double trifle =
            1e-12 * (task_.scale + std::abs(task_.lower(0))) * (task_.horizon - step_);
        fill(tile, q, [&](int) { return task_.lower(step_) - trifle; });
        fill_tried(tile, q, [&](const Cell& cell) {
            double mean = 0;
            for (const Atom& atom : cell.planned) {
                mean += static_cast<double>(atom.count) / static_cast<double>(cell.visits) *
                        target(cell, atom);
            }
            return mean;
        });
    }
};

// Q is whatever the caller's function returns for the whole step.
class CustomBackup : public ScalarBackup {
  public:
    CustomBackup(const Task& task, const Recipe& recipe, Key)
        : ScalarBackup(task), function_(recipe.custom), q_(task.cells()) {}

    void begin_step(int step, double* next) { function_(step, next, q_.data()); }

    void operator()(int tile, double* q) const {
        fill(tile, q, [&](int cell) { return q_[wide(cell)]; });
    }

  private:
    decltype(Recipe::custom) function_;
    std::vector<double> q_;
};

}  // namespace bu::BU_ISA
