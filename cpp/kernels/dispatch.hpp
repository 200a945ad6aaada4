#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/planner.hpp"
#include "engine/task.hpp"
#include "kernels/stem.hpp"

namespace bu {

// Draws number `first` to `first + size` from Dirichlet(alpha). Each depends on its number alone.
struct DirichletDraws {
    const std::vector<double>& alpha;
    Key key;
    std::int64_t first, size;
    Team& team;
};

// The entry points of the code that is compiled once for each instruction set.
struct Kernels {
    const char* name;
    MakePlanner make_planner;

    // Fills (size, atoms) with the weights, or (size,) with their weighted means of `values`.
    void (*dirichlet_weights)(const DirichletDraws& draws, double* weights);
    void (*dirichlet_means)(const DirichletDraws& draws, const double* values, double* means);

    void (*stem_forward)(const Stem& stem, const StemForward& pass);
    void (*stem_backward)(const Stem& stem, const StemBackward& pass);

#ifdef BU_PROBES
    // The planners' own sampler and selection on plain arrays, to test and to time them.
    // `draws` is (samples, size); `chosen` gets the rank-th largest of each column, and
    // selection reads 16 bits of each value.
    void (*gamma_draws)(const float* shapes, int size, int samples, Key key, float* draws);
    void (*select_largest)(const std::int32_t* draws, int size, int samples, int rank,
                           std::int32_t* chosen);
#endif
};

// Those that this build and this processor both have, the slowest first.
std::vector<const Kernels*> supported_kernels();

// The fastest of them, or the one that BAYES_UCBVI_ISA names.
const Kernels& kernels();

}  // namespace bu
