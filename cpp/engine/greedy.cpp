#include "engine/greedy.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "engine/induction.hpp"
#include "engine/masks.hpp"
#include "engine/settling.hpp"
#include "engine/value_iteration.hpp"

namespace bu {
namespace {

template <class Real>
class GreedyPlanner final : public Planner {
  public:
    GreedyPlanner(const Task& task, std::unique_ptr<Backup<Real>> backup)
        : task_(task), tiling_(task.tiling), backup_(std::move(backup)), values_(2 * row_size()) {}

    void plan(const PlanRequest& request) override {
        request_ = &request;
        const int threads = std::min(request.team.threads(), tiling_.tiles);
        q_.reserve(as_size(threads) * as_size(tiling_.pairs()));
        std::fill_n(values(task_.horizon), row_size(), Real{0});
        backup_->begin_plan(request);
        if (task_.objective.infinite) return settle();
        backward_induction(*this, task_.horizon, request.team);
    }

    Real* values(int step) const { return values_.data() + as_size(step % 2) * row_size(); }

    int begin(int step, Real* next) {
        if (!task_.objective.infinite) look_ahead(step, next);
        backup_->begin_step(bounds_, next);
        if (request_->lazy && step + 2 == task_.horizon) {
            const double states = std::max(request_->packed.states_seen(0), 1);
            settling_.begin(next, task_.states, static_cast<double>(request_->steps) / states);
        }
        if (!repeats(step, next)) {
            sweep_ = Sweep::fresh;
        } else {
            sweep_ = sweep_ == Sweep::fresh ? Sweep::kept : Sweep::recalled;
            make_room_to_keep();
        }
        return tiling_.tiles;
    }

    void operator()(int step, int tile, int thread, const Real*, Real* values) {
        Real* const q = q_.data() + as_size(thread) * as_size(tiling_.pairs());
        fill_q(tile, q);
        const auto forbid = [q](int position) {
            q[position] = -std::numeric_limits<Real>::infinity();
        };
        for (const int position : task_.unavailable[as_size(tile)]) forbid(position);
        if (request_->masks != nullptr) request_->masks->for_each_forbidden(step, tile, forbid);

        const int first = tile * tiling_.stride;
        const int size = std::min(tiling_.stride, task_.states - first);
        std::int32_t* const policy =
            request_->policy + as_size(step) * as_size(tiling_.padded_states());
        const TieBreaker ties{(request_->key / Purpose::ties / step).low(),
                              request_->random_ties ? 0x7fffu : 0};
        backup_->choose(q, first, size, ties, values, policy);
        if (request_->q_values != nullptr) report_q(step, first, size, q);
    }

  private:
    // Once the values have settled, one more sweep is kept, and the steps before it recall its Q.
    // Only their masks and the breaking of their ties still differ.
    enum class Sweep { fresh, kept, recalled };

    // The row that this step will write still holds what the last one read.
    bool repeats(int step, const Real* next) const {
        if (bounds_.new_layer || task_.objective.infinite) return false;
        const Real* const last = values(step);
        if (next[tiling_.end_slot()] != last[tiling_.end_slot()]) return false;
        if (!request_->lazy) {
            return backup_->is_as_before() &&
                   std::memcmp(next, last, as_size(task_.states) * sizeof(Real)) == 0;
        }
        if (task_.reward_layers() > 1 || bounds_.upper != task_.upper(step + 1)) return false;
        return sweep_ != Sweep::fresh || settling_.is_settled(next, last, step + 1);
    }

    void make_room_to_keep() {
        if (kept_q_.data() != nullptr) return;
        const std::size_t size = as_size(tiling_.tiles) * as_size(tiling_.pairs());
        if (size > 1 << 22) request_->team.require_memory(static_cast<double>(size * sizeof(Real)));
        kept_q_.reserve(size);
    }

    void fill_q(int tile, Real* q) {
        const std::size_t size = as_size(tiling_.pairs()), first = as_size(tile) * size;
        if (sweep_ == Sweep::recalled) {
            std::copy_n(&kept_q_[first], size, q);
            return;
        }
        backup_->back_up(tile, q);
        if (sweep_ == Sweep::kept) std::copy_n(q, size, &kept_q_[first]);
    }

    std::size_t row_size() const { return as_size(tiling_.padded_states() + kValuePadding); }

    void look_ahead(int step, Real* next) {
        bounds_ = task_.bounds(step);
        const Objective& objective = task_.objective;
        if (step + 1 == task_.horizon) return set_next(objective.final_values, objective.discount);
        if (objective.discount == 1) return;
        const auto discount = static_cast<Real>(objective.discount);
        for (int state = 0; state < task_.states; ++state) next[state] *= discount;
    }

    void settle() {
        ValueIteration iteration(task_, *request_);
        std::vector<double> best(as_size(task_.states));
        do {
            bounds_ = iteration.bounds();
            set_next(iteration.values(), iteration.discount());
            backward_induction(*this, 1, request_->team);
            std::transform(values(0), values(0) + task_.states, best.begin(),
                           [&](Real value) { return natural(value); });
        } while (!iteration.advance(best));
        if (request_->settled != nullptr) *request_->settled = iteration.values();
    }

    // Sets the values at the horizon, from the rewards' units.
    void set_next(const std::vector<double>& given, double discount) {
        constexpr bool kScaled = std::is_same_v<Real, float>;
        const double origin = kScaled ? bounds_.next_upper : 0;
        const double per_unit = kScaled ? 1 / task_.scale : 1;
        std::transform(given.begin(), given.end(), values(task_.horizon), [&](double value) {
            return static_cast<Real>((discount * value - origin) * per_unit);
        });
    }

    double natural(float q) const { return bounds_.upper + task_.scale * q; }
    double natural(double q) const { return q; }

    void report_q(int step, int first, int size, const Real* q) const {
        double* out =
            request_->q_values + as_size(step) * task_.pairs() + as_size(first * task_.actions);
        for (int i = 0; i < size; ++i) {
            for (int action = 0; action < task_.actions; ++action) {
                *out++ = natural(q[action * tiling_.stride + i]);
            }
        }
    }

    const Task& task_;
    const Tiling tiling_;
    const std::unique_ptr<Backup<Real>> backup_;
    Buffer<Real> values_, q_, kept_q_;
    Settling<Real> settling_;
    Sweep sweep_ = Sweep::fresh;
    const PlanRequest* request_ = nullptr;
    StepBounds bounds_{};
};

}  // namespace

std::unique_ptr<Planner> greedy_planner(const Task& task, Backup<float>* backup) {
    return std::make_unique<GreedyPlanner<float>>(task, std::unique_ptr<Backup<float>>(backup));
}

std::unique_ptr<Planner> greedy_planner(const Task& task, Backup<double>* backup) {
    return std::make_unique<GreedyPlanner<double>>(task, std::unique_ptr<Backup<double>>(backup));
}

}  // namespace bu
