#include "evaluation/sample_split.hpp"

#include <algorithm>
#include <cmath>

namespace bu {
namespace {

constexpr double kOneByOne = 64;

// How many of `marked` visits are among `taken` drawn from `all`.
double hypergeometric(double all, double marked, double taken, Key key) {
    if (all - marked < marked) return taken - hypergeometric(all, all - marked, taken, key);
    if (marked <= kOneByOne) {
        double found = 0;
        for (int visit = 0; visit < marked; ++visit) {
            found += (key / visit).uniform() * (all - visit) < taken - found;
        }
        return found;
    }
    // A sum of uniforms stands in for a normal draw, whose logarithm would vary with the library.
    double normal = -6;
    for (int term = 0; term < 12; ++term) normal += (key / term).uniform();
    const double mean = taken * marked / all;
    const double variance = mean * (1 - marked / all) * (all - taken) / (all - 1);
    return std::clamp(std::round(mean + normal * std::sqrt(variance)),
                      std::max(taken - (all - marked), 0.0), std::min(marked, taken));
}

}  // namespace

void draw_half(const Sample& sample, Key key, double* half) {
    for (std::int64_t pair = 0; pair < sample.pair_count(); ++pair) {
        const auto [first, end] = sample.atoms(pair);
        double left = 0;
        for (std::int64_t atom = first; atom < end; ++atom) left += sample.count[atom];
        double wanted = std::floor(left / 2 + (key / -1 / pair).uniform());
        for (std::int64_t atom = first; atom < end; ++atom) {
            half[atom] = hypergeometric(left, sample.count[atom], wanted, key / atom);
            left -= sample.count[atom];
            wanted -= half[atom];
        }
    }
}

}  // namespace bu
