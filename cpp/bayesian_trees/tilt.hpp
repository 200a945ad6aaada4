#pragma once

#include <cstddef>
#include <vector>

#include "bayesian_trees/examples.hpp"

namespace bu::bayesian_trees {

// An exponentially tilted distribution: the probability of the offset `k` is proportional to
// `probabilities[k] * exp(k * theta)`, where theta is a sum of a few terms. For counts that is
// Poisson regression, and for a binary variable logistic regression. It learns a rate that several
// variables shift, where a tree needs a leaf for each combination.
struct TiltedDistribution {
    enum class Shape { slope, equal, at_most };
    struct Term {
        std::size_t feature;
        Shape shape;
        int value;
        double centre = 0, coefficient = 0;

        double of(int given) const {
            return (shape == Shape::slope   ? given
                    : shape == Shape::equal ? given == value
                                            : given <= value) -
                   centre;
        }
    };

    std::vector<int> offsets;  // rising
    std::vector<double> probabilities;
    std::vector<Term> terms;

    // The probability of each offset in this row. They are written to `room` if there are terms.
    const std::vector<double>& at(const Inputs& inputs, std::size_t row,
                                  std::vector<double>& room) const;
};

// One node's rows. `slots` are their places in a tally over the distribution's offsets: see
// DirichletMultinomial.
struct Sample {
    const Examples& examples;
    const std::vector<std::size_t>&rows, &slots;
};

// Adds terms while each raises the evidence by more than its feature's cost, and returns the rise.
double add_terms(TiltedDistribution& distribution, const Sample& sample, std::vector<double> costs);

}  // namespace bu::bayesian_trees
