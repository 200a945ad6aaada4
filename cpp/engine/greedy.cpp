#include "engine/greedy.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/induction.hpp"
#include "engine/masks.hpp"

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
        q_.reserve(as_size(threads) * as_size(tiling_.cells()));
        std::fill_n(values(task_.horizon), row_size(), Real{0});
        backup_->begin_plan(request);
        backward_induction(*this, task_.horizon, request.team);
    }

    Real* values(int step) const { return values_.data() + as_size(step % 2) * row_size(); }

    int begin(int step, Real* next) {
        backup_->begin_step(step, next);
        return tiling_.tiles;
    }

    void operator()(int step, int tile, int thread, const Real*, Real* values) {
        Real* const q = q_.data() + as_size(thread) * as_size(tiling_.cells());
        backup_->back_up(tile, q);
        const auto forbid = [q](int position) {
            q[position] = -std::numeric_limits<Real>::infinity();
        };
        for (const int position : task_.unavailable[as_size(tile)]) forbid(position);
        if (request_->masks != nullptr) request_->masks->for_each_forbidden(step, tile, forbid);

        const int first = tile * tiling_.stride;
        const int size = std::min(tiling_.stride, task_.states - first);
        std::int32_t* const policy =
            request_->policy + as_size(step) * as_size(tiling_.padded_states());
        if (request_->follow_policy) {
            for (int i = 0; i < size; ++i) {
                values[first + i] = q[policy[first + i] * tiling_.stride + i];
            }
        } else {
            const TieBreaker ties{(request_->key / Purpose::ties / step).low(),
                                  request_->random_ties ? 0x7fffu : 0};
            backup_->choose(q, first, size, ties, values, policy);
        }
        if (request_->q_values != nullptr) report_q(step, first, size, q);
    }

  private:
    std::size_t row_size() const { return as_size(tiling_.padded_states() + kValuePadding); }

    double natural(int step, float q) const { return task_.upper(step) + task_.scale * q; }
    double natural(int, double q) const { return q; }

    void report_q(int step, int first, int size, const Real* q) const {
        double* out =
            request_->q_values + as_size(step) * task_.cells() + as_size(first * task_.actions);
        for (int i = 0; i < size; ++i) {
            for (int action = 0; action < task_.actions; ++action) {
                *out++ = natural(step, q[action * tiling_.stride + i]);
            }
        }
    }

    const Task& task_;
    const Tiling tiling_;
    const std::unique_ptr<Backup<Real>> backup_;
    Buffer<Real> values_, q_;
    const PlanRequest* request_ = nullptr;
};

}  // namespace

std::unique_ptr<Planner> greedy_planner(const Task& task, Backup<float>* backup) {
    return std::make_unique<GreedyPlanner<float>>(task, std::unique_ptr<Backup<float>>(backup));
}

std::unique_ptr<Planner> greedy_planner(const Task& task, Backup<double>* backup) {
    return std::make_unique<GreedyPlanner<double>>(task, std::unique_ptr<Backup<double>>(backup));
}

}  // namespace bu
