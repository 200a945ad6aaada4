#pragma once

#include <functional>
#include <vector>

namespace bu::dirichlet {

struct Atom {
    double alpha;
    double value;
};

// Positive alphas, and distinct values in falling order.
using Atoms = std::vector<Atom>;

// Called often during long work, which it may abandon by throwing. May be empty.
using Checkpoint = std::function<void()>;

inline double total_alpha(const Atoms& atoms) {
    double total = 0;
    for (const Atom& atom : atoms) total += atom.alpha;
    return total;
}

}  // namespace bu::dirichlet
