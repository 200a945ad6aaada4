#include "backups/scaled_backup.hpp"

#include <algorithm>
#include <array>

namespace bu {

ScaledBackup::ScaledBackup(const Task& task, const Recipe& recipe)
    : task_(task),
      tiling_(task.tiling),
      prior_(task, recipe.quantile),
      caches_(as_size(tiling_.tiles)) {
    const std::size_t size = known_place(task.reward_layers(), 0);
    known_.reserve(size);
    std::fill_n(known_.data(), size, 0.0f);
    for (int layer = 0; layer < task.reward_layers(); ++layer) {
        for (int pair = 0; as_size(pair) < task.pairs(); ++pair) {
            const int state = pair / task.actions, action = pair % task.actions;
            float* const tile = &known_[known_place(layer, tiling_.tile_of(state))];
            tile[tiling_.position(state, action)] =
                scaled(task.known_reward(layer, pair) - task.reward.high);
        }
    }
}

ScaledBackup::~ScaledBackup() = default;

void ScaledBackup::enter_step(const StepBounds& bounds, float* next,
                              std::optional<double> pseudo_reward, float best_next) {
    const double optimistic_next = bounds.next_upper + task_.scale * best_next;
    const double pseudo =
        task_.pseudo_target(bounds, pseudo_reward, [&] { return optimistic_next; });
    const double known = task_.knows_rewards() ? task_.reward.high : 0;
    next[tiling_.end_slot()] = scaled(-bounds.next_upper);
    const std::array before{shift_, span_, lift_, ceiling_, slack_, room_};
    step_ = bounds.step;
    shift_ = scaled(task_.reward.high - known + bounds.next_upper - pseudo);
    span_ = scaled(bounds.span);
    lift_ = scaled(pseudo + known - bounds.upper);
    ceiling_ = scaled(task_.ceiling(bounds, pseudo_reward) - bounds.upper);
    slack_ = room_ = 0;
    if (prior_.empirical_prior()) {
        slack_ = scaled(std::max(task_.continuing().high + optimistic_next - pseudo, 0.0));
        room_ = scaled(std::max(pseudo - task_.terminating().high, 0.0));
    }
    same_units_ = before == std::array{shift_, span_, lift_, ceiling_, slack_, room_};
    new_layer_ = bounds.new_layer;
    if (new_layer_) reserve_caches(task_.layer(step_));
}

void ScaledBackup::reserve_caches(int layer) {
    std::size_t total = 0, scratch = 0;
    for (int tile = 0; tile < tiling_.tiles; ++tile) {
        const Room needed = room(request_->packed.tile(layer, tile));
        total += needed.cache;
        scratch = std::max(scratch, needed.scratch);
    }
    total += scratch * as_size(std::min(request_->team.threads(), tiling_.tiles));
    if (total > allowed_) {
        request_->team.require_memory(1.25 * sizeof(float) * static_cast<double>(total - allowed_));
        allowed_ = total + total / 4;
    }
    for (int tile = 0; tile < tiling_.tiles; ++tile) {
        caches_[as_size(tile)].reserve(room(request_->packed.tile(layer, tile)).cache);
    }
}

}  // namespace bu
