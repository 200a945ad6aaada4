#pragma once

#include <optional>
#include <vector>

#include "engine/greedy.hpp"
#include "quantile/optimistic_prior.hpp"

namespace bu {

// The scalar side of every vectorised backup: the units of each step, known rewards, and room for
// the rule's cache. Values are kept as (V - U) / scale.
class ScaledBackup : public Backup<float> {
  public:
    ScaledBackup(const Task& task, const Recipe& recipe);
    ~ScaledBackup() override;

  protected:
    // Floats that a tile needs: throughout a layer, and while its cache is being filled.
    struct Room {
        std::size_t cache, scratch;
    };
    virtual Room room(const PackedTile& tile) const = 0;

    // Sets the members below. `best_next` is the value after the pseudo-outcome, where there is no
    // `pseudo_reward`.
    void enter_step(const StepBounds& bounds, float* next, std::optional<double> pseudo_reward,
                    float best_next);

    float scaled(double value) const { return static_cast<float>(value / task_.scale); }

    // A tile's known rewards at this step, laid out like its Q.
    const float* known_rewards(int tile) const {
        return &known_[known_place(task_.reward_layers() > 1 ? step_ : 0, tile)];
    }

    const Task& task_;
    const Tiling tiling_;
    OptimisticPrior prior_;
    const PlanRequest* request_ = nullptr;
    std::vector<Buffer<float>> caches_;  // one for each tile
    int step_ = 0;
    bool new_layer_ = false;  // whether the caches must be filled
    float shift_ = 0;         // turns reward plus next value into a target
    float span_ = 0;          // U - D
    float lift_ = 0;          // moves Q from the rule's origin to the values' one
    float ceiling_ = 0;
    // The pseudo-outcome's continuing reward can fall by `slack_` before its target does, which
    // can then fall by `room_` before it would rather terminate.
    float slack_ = 0, room_ = 0;
    bool same_units_ = false;  // whether those six are as they were at the last step

  private:
    std::size_t known_place(int layer, int tile) const {
        return task_.tile_number(layer, tile) * as_size(tiling_.pairs());
    }
    void reserve_caches(int layer);

    std::size_t allowed_ = 1 << 22;  // floats of cache that need no further check of memory
    Buffer<float> known_;
};

}  // namespace bu
