#pragma once

#include "engine/task.hpp"
#include "support/key.hpp"

namespace bu {

// PSRL's Beta posterior needs rewards of 0 or 1, so each visit flips a coin with the rescaled
// reward's chance. Every agent flips them, since its data may be loaded with another algorithm.
inline bool coin_succeeds(Key coin, double reward, Task::Range range) {
    return coin.uniform() * (range.high - range.low) < reward - range.low;
}

}  // namespace bu
