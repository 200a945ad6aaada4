#pragma once

#include "backups/rule.hpp"
#include "backups/scaled_backup.hpp"
#include "simd/random.hpp"

namespace bu::BU_ISA {

static_assert(Lookup::kPadding <= kValuePadding);

// The vector work that is the same for every rule.
class LanesBackup : public ScaledBackup {
  public:
    LanesBackup(const Task& task, const Recipe& recipe, Key key)
        : ScaledBackup(task, recipe),
          stage_{nullptr, 0, 0, key, {}, 0, 0, scaled(task.reward.high - task.reward.low),
                 &prior_, 0, 0} {}

    void choose(const float* q, int first, int size, TieBreaker ties, float* values,
                std::int32_t* policy) const override {
        const int stride = tiling_.stride, actions = task_.actions;
        for (int state = first; state < first + size; state += kLanes, q += kLanes) {
            Floats best = load(q);
            for (int a = 1; a < actions; ++a) best = max(load(q + a * stride), best);
            Ints tied{}, chosen{};
            for (int a = 0; a < actions; ++a) tied = load(q + a * stride) == best ? tied + 1 : tied;
            const Bits draw = scramble((Bits)(lane_numbers() + state) + ties.salt);
            Ints skip = ((Ints)(draw & ties.mask) * tied) >> 15;
            for (int a = 0; a + 1 < actions; ++a) {
                skip = load(q + a * stride) == best ? skip - 1 : skip;
                chosen = skip >= 0 ? chosen + 1 : chosen;
            }
            store(values + state, best);
            std::memcpy(policy + state, &chosen, sizeof chosen);  // it may be unaligned
        }
    }

  protected:
    BU_OUTLINE void enter_stage(const StepBounds& bounds, float* next,
                                std::optional<double> pseudo_reward) {
        const bool fixed = pseudo_reward || bounds.best_next;
        enter_step(bounds, next, pseudo_reward, fixed ? 0 : best_next(bounds.step, next));
        stage_.step = step_;
        stage_.next = {next, tiling_.end_slot() + 1};
        stage_.shift = shift_;
        stage_.span = span_;
        stage_.slack = slack_;
        stage_.room = room_;
        if (!new_layer_) return;
        stage_.request = request_;
        stage_.layer = task_.layer(step_);
        stage_.key = request_->key / Purpose::weights / stage_.layer;
    }

    float best_next(int step, const float* next) {
        if (!prior_.begin_step(step)) return greatest(next, task_.states);
        const float best_known = greatest(next, task_.states, prior_.known_states());
        return static_cast<float>(prior_.next_value(best_known, 0));
    }

    // Adds any known rewards, and moves Q from the rule's origin to the values' one.
    BU_INLINE void finish(int tile, float* q) const {
        const int pairs = tiling_.pairs();
        if (task_.knows_rewards()) {
            const float* const known = known_rewards(tile);
            for (int i = 0; i < pairs; i += kLanes) store(q + i, load(q + i) + load(known + i));
        }
        const Floats lift = splat(lift_), ceiling = splat(ceiling_);
        for (int i = 0; i < pairs; i += kLanes) store(q + i, min(load(q + i) + lift, ceiling));
    }

    Stage stage_;
};

// Applies a rule to a tile, a vector of pairs at a time.
template <class PairRule>
class RuleBackup final : public LanesBackup {
  public:
    RuleBackup(const Task& task, const Recipe& recipe, Key key)
        : LanesBackup(task, recipe, key), rule_(task, recipe, key) {}

    void begin_plan(const PlanRequest& request) override {
        request_ = &request;
        prior_.begin_plan(request);
        rule_.begin_plan(request);
    }

    void begin_step(const StepBounds& bounds, float* next) override {
        enter_stage(bounds, next, rule_.pseudo_reward);
        if (new_layer_) rule_.begin_layer(stage_);
        rule_.begin_step(bounds, next);
        if constexpr (PairRule::kSoft) ceiling_ = kInfinity;
    }

    void choose(const float* q, int first, int size, TieBreaker ties, float* values,
                std::int32_t* policy) const override {
        if constexpr (PairRule::kSoft) {
            rule_.choose(q, first, size, ties, values, policy);
        } else {
            LanesBackup::choose(q, first, size, ties, values, policy);
        }
    }

    void back_up(int tile, float* q) override {
        [[maybe_unused]] const FlushSubnormals flush;
        const Stage stage = stage_;  // a copy, which stores into Q cannot alias
        Floats* const cache = reinterpret_cast<Floats*>(caches_[as_size(tile)].data());
        back_up_tried(stage, tile, q, back_up_untried(stage, tile, q, cache));
        finish(tile, q);
    }

    bool is_as_before() const override {
        return PairRule::kIgnoresStep && same_units_ && task_.reward_layers() <= 1;
    }

  private:
    Room room(const PackedTile& tile) const override {
        std::size_t vectors = rule_.untried_cache_size() * as_size(tiling_.pairs() / kLanes);
        for (const Block& block : tile.blocks) {
            vectors += rule_.cache_size(block.width) * as_size((block.lanes + kLanes - 1) / kLanes);
        }
        return {vectors * kLanes, scratch_size(tile)};
    }

    std::size_t scratch_size(const PackedTile& tile) const {
        return tile.blocks.empty() ? 0 : rule_.scratch(tile.blocks.back().width) * kLanes;
    }

    BU_INLINE Floats* back_up_untried(const Stage& stage, int tile, float* q, Floats* cache) const {
        const int stride = tiling_.stride, actions = task_.actions;
        const bool prepare = new_layer_;
        for (int action = 0; action < actions; ++action) {
            for (int i = 0; i < stride; i += kLanes, cache += rule_.untried_cache_size()) {
                const Ints names = (lane_numbers() + (tile * stride + i)) * actions + action;
                if (prepare) rule_.prepare_untried(stage, names, cache);
                store(q + action * stride + i, rule_.untried(stage, names, cache));
            }
        }
        return cache;
    }

    template <int kPass = 0>
    BU_INLINE void back_up_tried(const Stage& stage, int number, float* q, Floats* first_cache) {
        const PackedTile& tile = stage.request->packed.tile(stage.layer, number);
        const AtomRow* const rows = tile.rows.data();
        const bool prepare = kPass == 0 && new_layer_;
        Buffer<float> room(prepare ? scratch_size(tile) : 0);
        Floats* cache = first_cache;
        Floats* const scratch = reinterpret_cast<Floats*>(room.data());
        for (const Block& block : tile.blocks) {
            const std::size_t size = rule_.cache_size(block.width);
            for (int lane = 0; lane < block.lanes; lane += kLanes, cache += size) {
                const Pairs pairs{tile, number, block, rows + block.first_row,
                                  lane, q,      cache, scratch};
                // Copies, or a call that is not inlined would force the originals into memory.
                if (prepare) rule_.prepare(Stage(stage), Pairs(pairs));
                if constexpr (kPass < PairRule::kEarlyPasses) {
                    rule_.template early_pass<kPass>(stage, pairs);
                } else {
                    scatter(q, block.position + lane, rule_(stage, pairs));
                }
                if (size > 4096) stage.request->team.poll();
            }
        }
        if constexpr (kPass < PairRule::kEarlyPasses) {
            back_up_tried<kPass + 1>(stage, number, q, first_cache);
        }
    }

    PairRule rule_;
};

}  // namespace bu::BU_ISA
