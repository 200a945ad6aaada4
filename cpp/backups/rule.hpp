#pragma once

#include "engine/planner.hpp"
#include "quantile/optimistic_prior.hpp"
#include "simd/gather.hpp"

// What a vectorised backup rule sees. Its numbers are single precision, in units of Task::scale,
// and measured from the pseudo-outcome's target, so that small differences from the greatest
// return keep their digits and an untried pair is exactly 0.
namespace bu::BU_ISA {

// One step of one plan.
struct Stage {
    const PlanRequest* request;
    int step, layer;
    Key key;      // the same at every step that shares this layer's evidence
    Lookup next;  // the next step's values
    float shift;  // turns reward plus next value into a target
    float span;   // U - D
    float width;  // of the reward range
    const OptimisticPrior* prior;
    float slack, room;  // see ScaledBackup

    // How far below 0 a pair's own pseudo-outcome lies, given what it pays less than the greatest.
    BU_INLINE Floats drop(Floats reward_drop) const {
        return min(max(reward_drop - slack, Floats{}), splat(room));
    }
};

// One vector of pairs that have evidence.
struct Pairs {
    const PackedTile& tile;
    int tile_number;
    const Block& block;
    const AtomRow* rows;
    int lane;
    const float* untried_q;  // the tile's Q as `untried` gave it
    Floats* cache;           // the rule's own, kept from `prepare` to the last step of the layer
    Floats* scratch;         // for `prepare` alone

    BU_INLINE int atoms() const { return block.width; }
    BU_INLINE Ints names() const { return load(block.pair + lane); }
    BU_INLINE Floats total() const { return load(block.weight + lane); }  // weight, in visits
    BU_INLINE Floats weight(int atom) const { return load(rows[atom].weight + lane); }
    BU_INLINE const std::int32_t* next(int atom) const { return rows[atom].next + lane; }
    BU_INLINE int level(int i, const Schedule& schedule) const {
        return schedule.level(tile, block.pair[lane + i], block.weight[lane + i]);
    }

    BU_INLINE float reward_drop(int i, int level, const OptimisticPrior& prior) const {
        if (!prior.empirical_prior()) return 0;
        return static_cast<float>(prior.reward_drop(block.least_reward[lane + i], level));
    }

    // An atom's reward plus next value.
    BU_INLINE Floats target(int atom, const Stage& stage) const {
        return (load(rows[atom].reward + lane) + stage.shift) + stage.next[next(atom)];
    }
};

// The defaults of a rule. Each one adds:
//
//   std::size_t cache_size(int atoms)    how many vectors of cache a vector of pairs needs
//   void prepare(stage, pairs)           once for each layer of evidence: fills the cache
//   Floats operator()(stage, pairs)      at each step: Q
struct Rule {
    std::optional<double> pseudo_reward = 1;  // see Task::pseudo_target

    // A rule that never reads `stage.step` can say so, and is spared the sweeps that would repeat.
    static constexpr bool kIgnoresStep = false;

    // A rule whose values are not the greatest Q adds its own `choose`, and its Q has no ceiling.
    static constexpr bool kSoft = false;

    void begin_plan(const PlanRequest&) {}
    void begin_step(const StepBounds&, const float* /* next */) {}
    void begin_layer(const Stage&) {}
    std::size_t scratch(int) const { return 0; }  // vectors, for this many atoms

    // A long formula waits on its own results. Its first parts can be early passes, which leave
    // theirs in the cache: each goes over the whole tile before the next, so the processor overlaps
    // the pairs. A rule that has some adds `template <int kPass> void early_pass(stage, pairs)`.
    static constexpr int kEarlyPasses = 0;

    // The same three, for every pair as if it had no data. `names` are the pairs' indices.
    std::size_t untried_cache_size() const { return 0; }
    BU_INLINE void prepare_untried(const Stage&, Ints, Floats*) const {}
    BU_INLINE Floats untried(const Stage&, Ints, const Floats*) const { return Floats{}; }
};

}  // namespace bu::BU_ISA
