#include "engine/masks.hpp"

#include <algorithm>
#include <utility>

namespace bu {
namespace {

bool given_at(const Masks::Mask& mask, int step) {
    return std::binary_search(mask.steps.begin(), mask.steps.end(), step);
}

}  // namespace

bool Masks::set(int step, int state, std::vector<int> forbidden) {
    std::vector<Mask>& masks = states_[state];
    const bool as_before = masks.empty() ? forbidden.empty() : at(step, state) == forbidden;
    if (std::any_of(masks.begin(), masks.end(), [&](const Mask& m) { return given_at(m, step); })) {
        if (as_before) return false;
        masks.clear();
    }
    std::size_t same = 0;
    while (same < masks.size() && masks[same].forbidden != forbidden) ++same;
    if (same == masks.size()) masks.push_back({std::move(forbidden), {}});
    std::swap(masks[same], masks.back());
    std::vector<int>& steps = masks.back().steps;
    steps.insert(std::lower_bound(steps.begin(), steps.end(), step), step);
    if (!as_before) list_tile(tiling_.tile_of(state));
    return !as_before;
}

const std::vector<int>& Masks::at(int step, int state) const {
    const std::vector<Mask>& masks = states_.at(state);
    std::size_t found = 0;
    while (found + 1 < masks.size() && !given_at(masks[found], step)) ++found;
    return masks[found].forbidden;
}

void Masks::list_tile(int number) {
    Tile tile;
    const auto end = states_.lower_bound((number + 1) * tiling_.stride);
    for (auto entry = states_.lower_bound(number * tiling_.stride); entry != end; ++entry) {
        const auto& [state, masks] = *entry;
        if (masks.size() != 1) {
            tile.varying_states.push_back(state);
            continue;
        }
        for (const int action : masks[0].forbidden) {
            tile.at_every_step.push_back(tiling_.position(state, action));
        }
    }
    tiles_[as_size(number)] = std::move(tile);
}

}  // namespace bu
