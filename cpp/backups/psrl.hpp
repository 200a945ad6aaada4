#pragma once

#include "backups/rule.hpp"
#include "simd/gamma.hpp"

namespace bu::BU_ISA {

// One draw of the transitions under PSRL's prior, Dirichlet(c / S, ..., c / S).
//
// That posterior is a mixture: Gamma(count) on each atom, and Gamma(c) on a draw from the prior.
// The prior's draw is a stick broken among uniformly chosen states, so it takes about ten
// entries whatever S is. The last entry takes what is left, about e^-10 of it.
class DrawnTransitions : public Rule {
  public:
    DrawnTransitions(const Task& task, double prior_count)
        : task_(task),
          prior_count_(static_cast<float>(prior_count)),
          sticks_(static_cast<int>(std::ceil(10 * prior_count)) + 2) {}

    void begin_plan(const PlanRequest& request) {
        outcomes_ = task_.states + (task_.surely_terminates || request.packed.has_termination());
    }

    // An untried pair's cache holds its reward, then a weight and a next state for each stick.
    std::size_t untried_cache_size() const { return 1 + 2 * as_size(sticks_); }

    BU_INLINE Floats untried(const Stage& stage, Ints, const Floats* cache) const {
        Floats mean{};
        for (int stick = 0; stick < sticks_; ++stick) {
            mean += cache[1 + 2 * stick] *
                    stage.next[reinterpret_cast<const std::int32_t*>(cache + 2 + 2 * stick)];
        }
        return (cache[0] + stage.shift) + mean;
    }

    // A tried pair's cache holds the atoms' weights, the prior's weight, and a reward.
    std::size_t cache_size(int atoms) const { return as_size(atoms) + 2; }

  protected:
    static BU_INLINE Floats& prior_weight(const Pairs& pairs) { return pairs.cache[pairs.atoms()]; }
    static BU_INLINE Floats& reward(const Pairs& pairs) { return pairs.cache[pairs.atoms() + 1]; }

    static BU_INLINE Floats prior_target(const Pairs& pairs) {
        return gather(pairs.untried_q, load(pairs.block.position + pairs.lane));
    }

    // From [0, 1] to the rule's units. Known rewards are added later.
    BU_INLINE Floats rescaled(const Stage& stage, Floats share) const {
        return task_.knows_rewards() ? Floats{} : (share - 1.0f) * stage.width;
    }

    void break_sticks(const Stage& stage, Ints names, Floats* cache) const {
        Stream stream(stage.key / Purpose::noise / Purpose::sticks, names);
        Floats left = splat(1);
        for (int stick = 0; stick < sticks_; ++stick) {
            const Floats kept = prior_count_ == 1 ? stream.uniform()
                                                  : exp(stream.exponential() * (-1 / prior_count_));
            cache[1 + 2 * stick] = stick + 1 < sticks_ ? left - left * kept : left;
            left *= kept;
            const Ints outcome = (Ints)below(stream.bits(), static_cast<std::uint32_t>(outcomes_));
            cache[2 + 2 * stick] =
                (Floats)(outcome < task_.states ? outcome : Ints{} + task_.tiling.end_slot());
        }
    }

    void draw_weights(const Stage& stage, const Pairs& pairs) const {
        Stream prior(stage.key / 0, pairs.names());
        Floats total = prior_weight(pairs) = Gamma(splat(prior_count_))(prior);
        for (int atom = 0; atom < pairs.atoms(); ++atom) {
            Stream stream(stage.key / (atom + 1), pairs.names());
            const Floats count = pairs.weight(atom);
            const Gamma gamma(count);
            const Floats draw = task_.forgets() ? gamma(stream) : gamma.boosted(stream);
            total += pairs.cache[atom] = count > 0.0f ? draw : Floats{};
        }
        // Every draw of a faded pair may underflow, and then it is all prior.
        prior_weight(pairs) = total > 1e-30f ? prior_weight(pairs) : splat(1);
        total = total > 1e-30f ? total : splat(1);
        for (int atom = 0; atom <= pairs.atoms(); ++atom) pairs.cache[atom] /= total;
    }

  private:
    // The high word of bits * size, from 16-bit halves.
    static BU_INLINE Bits below(Bits bits, std::uint32_t size) {
        const Bits high = bits >> 16, low = bits & 0xffffu;
        return high * (size >> 16) + ((high * (size & 0xffff) + low * (size >> 16)) >> 16);
    }

    const Task& task_;
    float prior_count_;
    int sticks_, outcomes_ = 1;
};

// PSRL: Q is the value under one posterior draw. The mean reward has a Beta posterior.
class Psrl : public DrawnTransitions {
  public:
    Psrl(const Task& task, const Recipe& recipe, Key)
        : DrawnTransitions(task, recipe.psrl.transitions),
          reward_prior_(static_cast<float>(recipe.psrl.rewards)) {}

    BU_INLINE Floats operator()(const Stage& stage, const Pairs& pairs) const {
        Floats mean{};
        for (int atom = 0; atom < pairs.atoms(); ++atom) {
            mean += pairs.cache[atom] * (stage.shift + stage.next[pairs.next(atom)]);
        }
        return reward(pairs) + mean + prior_weight(pairs) * prior_target(pairs);
    }

    void prepare_untried(const Stage& stage, Ints names, Floats* cache) const {
        cache[0] = prior_reward(stage, names);
        break_sticks(stage, names, cache);
    }

    // The prior's target holds the untried pair's reward, which is taken back out here.
    void prepare(const Stage& stage, const Pairs& pairs) const {
        draw_weights(stage, pairs);
        Stream stream(stage.key / Purpose::noise / Purpose::weights, pairs.names());
        const Floats drawn = beta(stream, load(pairs.block.successes + pairs.lane),
                                  load(pairs.block.failures + pairs.lane));
        reward(pairs) =
            rescaled(stage, drawn) - prior_weight(pairs) * prior_reward(stage, pairs.names());
    }

  private:
    BU_INLINE Floats prior_reward(const Stage& stage, Ints names) const {
        Stream stream(stage.key / Purpose::noise / Purpose::rewards, names);
        return rescaled(stage,
                        reward_prior_ == 1 ? stream.uniform() : beta(stream, Floats{}, Floats{}));
    }

    Floats beta(Stream& stream, Floats successes, Floats failures) const {
        const Floats up = Gamma(successes + reward_prior_)(stream) + 1e-37f;
        return up / (up + Gamma(failures + reward_prior_)(stream) + 1e-37f);
    }

    float reward_prior_;
};

}  // namespace bu::BU_ISA
