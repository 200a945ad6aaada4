#include "engine/side_by_side.hpp"

#include <algorithm>

#include "engine/induction.hpp"

namespace bu {

// Found by `Model::q_value` through their arguments.
static inline SideBySide::Values operator*(double factor, const SideBySide::Values& given) {
    SideBySide::Values values = given;
    for (auto& pair : values.pairs) pair *= factor;
    return values;
}
static inline SideBySide::Values operator+(double term, const SideBySide::Values& given) {
    SideBySide::Values values = given;
    for (auto& pair : values.pairs) pair += term;
    return values;
}
static inline SideBySide::Values operator+(const SideBySide::Values& given,
                                           const SideBySide::Values& more) {
    SideBySide::Values sum = given;
    for (int i = 0; i < SideBySide::kPolicies / 2; ++i) sum.pairs[i] += more.pairs[i];
    return sum;
}

namespace {

struct OnePolicy {
    const SideBySide::Values* values;
    int policy;
    double operator[](int state) const { return values[state][policy]; }
};

}  // namespace

SideBySide::SideBySide(const Model& model)
    : model_(model), values_(2 * as_size(model.states + 1)) {}

void SideBySide::evaluate(const std::int32_t* policies, int count) {
    policies_ = policies, count_ = count;
    std::fill_n(values(0), 2 * as_size(model_.states + 1), Values{});
    Team alone;
    backward_induction(*this, model_.horizon, alone);
}

void SideBySide::operator()(int step, int, int, const Values* next, Values* values) const {
    constexpr int kWorthSharing = 3;
    const std::size_t states = as_size(model_.states), apart = as_size(model_.horizon) * states;
    for (int state = 0; state < model_.states; ++state) {
        const std::int32_t* const actions = policies_ + as_size(step) * states + state;
        std::size_t pairs[kPolicies];
        for (int i = 0; i < count_; ++i) {
            pairs[i] = model_.original(model_.pair(step, state, actions[as_size(i) * apart]));
        }
        for (int i = 0; i < count_; ++i) {
            if (std::find(pairs, pairs + i, pairs[i]) != pairs + i) continue;
            const bool shared = std::count(pairs + i, pairs + count_, pairs[i]) >= kWorthSharing;
            const Values all = shared ? model_.q_value(pairs[i], next) : Values{};
            for (int j = i; j < count_; ++j) {
                if (pairs[j] != pairs[i]) continue;
                values[state].set(j,
                                  shared ? all[j] : model_.q_value(pairs[i], OnePolicy{next, j}));
            }
        }
    }
}

}  // namespace bu
