#pragma once

namespace bu {

// One lower quantile y of Beta(a, b), on a grid of r / (1 + r) for r the fourth root of a, by the
// same of b. It is held as (logit y - log(a / b)) / w, with w^2 = 1/a + 1/a^2 + 1/b + 1/b^2, which
// stays bounded and smooth however small or large they are.
struct BetaGrid {
    static constexpr int kNodes = 33;

    // Fills (kNodes, kNodes).
    static void make(double tail, float* grid);
};

}  // namespace bu
