#include "bayesian_trees/tilt.hpp"

#include <algorithm>
#include <cmath>

namespace bu::bayesian_trees {
namespace {

constexpr std::size_t kMostTerms = 8;
constexpr int kNewtonSteps = 3;
constexpr double kSteepest = 40;  // log odds between the first offset and the last
// The prior deviation of a term's effect over its range, in deviations of the offset.
constexpr double kUsualEffect = 1.5;
constexpr double kSmoothing = 0.5;  // rows, spread over the offsets

using Term = TiltedDistribution::Term;
using Shape = TiltedDistribution::Shape;

// How a distribution fits each row, to second order in theta.
struct Residuals {
    double log_likelihood = 0;
    std::vector<double> score, information;  // by row
    std::vector<double> seen, expected;      // by offset
};

Residuals residuals(const TiltedDistribution& distribution, const Sample& sample) {
    const std::size_t width = distribution.offsets.size();
    Residuals out{0, {}, {}, std::vector<double>(width), std::vector<double>(width)};
    std::vector<double> room;
    for (std::size_t i = 0; i < sample.rows.size(); ++i) {
        const std::vector<double>& probabilities =
            distribution.at(sample.examples, sample.rows[i], room);
        const auto moments = [&](std::size_t first, std::size_t end, double& mean, double& spread) {
            double total = 1e-300, sum = 0, squares = 0;
            for (std::size_t k = first; k < end; ++k) {
                const double moment = probabilities[k] * distribution.offsets[k];
                total += probabilities[k], sum += moment,
                    squares += moment * distribution.offsets[k];
            }
            mean = sum / total, spread = squares / total - mean * mean;
            return total;
        };
        const std::size_t run = sample.slots[i] / width, place = sample.slots[i] % width;
        const std::size_t first = run == 1 ? 0 : place, end = run == 2 ? width : place + 1;
        const double weight = sample.examples.weight[sample.rows[i]];
        double mean, spread, mean_seen, spread_seen;
        moments(0, width, mean, spread);
        const double probability = moments(first, end, mean_seen, spread_seen);
        out.log_likelihood += weight * std::log(probability);
        out.score.push_back(weight * (mean_seen - mean));
        out.information.push_back(weight * std::max(spread - spread_seen, 0.0));
        for (std::size_t k = 0; k < width; ++k) out.expected[k] += weight * probabilities[k];
        for (std::size_t k = first; k < end; ++k)
            out.seen[k] += weight * probabilities[k] / probability;
    }
    return out;
}

// Solves a positive definite system, whose last column is its right side, into that column.
void eliminate(std::vector<double>& system, std::size_t size) {
    const auto at = [&](std::size_t row, std::size_t column) -> double& {
        return system[row * (size + 1) + column];
    };
    for (std::size_t pivot = 0; pivot < size; ++pivot) {
        for (std::size_t column = size + 1; column-- > pivot;)
            at(pivot, column) /= at(pivot, pivot);
        for (std::size_t row = 0; row < size; ++row) {
            if (row == pivot) continue;
            for (std::size_t column = size + 1; column-- > pivot;) {
                at(row, column) -= at(row, pivot) * at(pivot, column);
            }
        }
    }
}

// A Newton step for the coefficients, and one of iterative scaling for the probabilities.
void improve(TiltedDistribution& distribution, const Sample& sample, const Residuals& fit,
             const std::vector<double>& ridges) {
    const std::size_t size = distribution.terms.size();
    std::vector<double> system(size * (size + 1)), values(size);
    for (std::size_t i = 0; size > 0 && i < sample.rows.size(); ++i) {
        for (std::size_t j = 0; j < size; ++j) {
            const Term& term = distribution.terms[j];
            values[j] = term.of(sample.examples.feature(term.feature, sample.rows[i]));
        }
        for (std::size_t j = 0; j < size; ++j) {
            double* const row = &system[j * (size + 1)];
            for (std::size_t k = 0; k < size; ++k)
                row[k] += fit.information[i] * values[j] * values[k];
            row[size] += fit.score[i] * values[j];
        }
    }
    for (std::size_t j = 0; j < size; ++j) {
        system[j * (size + 1) + j] += ridges[j];
        system[j * (size + 1) + size] -= ridges[j] * distribution.terms[j].coefficient;
    }
    eliminate(system, size);
    for (std::size_t j = 0; j < size; ++j)
        distribution.terms[j].coefficient += system[j * (size + 1) + size];

    const double extra = kSmoothing / static_cast<double>(distribution.offsets.size());
    double total = 0;
    for (std::size_t k = 0; k < distribution.offsets.size(); ++k) {
        total += distribution.probabilities[k] *= (fit.seen[k] + extra) / (fit.expected[k] + extra);
    }
    for (double& probability : distribution.probabilities) probability /= total;
}

struct Offer {
    Term term;
    double gain = 0, cost = 0, ridge = 0;
};

// The term with the best score test, net of its cost.
Offer best_offer(const Sample& sample, const Residuals& fit, const std::vector<double>& costs,
                 double variance) {
    Offer best{};
    for (std::size_t feature = 0; feature < sample.examples.features; ++feature) {
        double score[kFeatureValues] = {}, information[kFeatureValues] = {};
        for (std::size_t i = 0; i < sample.rows.size(); ++i) {
            const int value = sample.examples.feature(feature, sample.rows[i]);
            score[value] += fit.score[i], information[value] += fit.information[i];
        }
        std::vector<int> values;
        for (int value = 0; value < kFeatureValues; ++value) {
            if (information[value] > 0) values.push_back(value);
        }
        if (values.size() < 2) continue;
        const auto consider = [&](Term term, int range, double choice) {
            double total = 0, sum = 0, slope = 0, curve = 0;
            for (const int v : values) total += information[v], sum += information[v] * term.of(v);
            term.centre = sum / total;
            for (const int v : values) {
                slope += score[v] * term.of(v), curve += information[v] * term.of(v) * term.of(v);
            }
            const double ridge = variance * range * range / (kUsualEffect * kUsualEffect);
            const double cost = costs[feature] + choice + 0.5 * std::log1p(curve / ridge);
            const double gain = 0.5 * slope * slope / (curve + ridge) - cost;
            if (gain > best.gain) best = {term, gain, cost, ridge};
        };
        consider({feature, Shape::slope, 0}, values.back() - values.front(), 0);
        const double choice = std::log(static_cast<double>(values.size()));
        for (std::size_t i = 0; values.size() > 2 && i + 1 < values.size(); ++i) {
            consider({feature, Shape::at_most, values[i]}, 1, choice);
            if (i > 0) consider({feature, Shape::equal, values[i]}, 1, choice);
        }
    }
    return best;
}

double offset_variance(const TiltedDistribution& distribution) {
    double mean = 0, squares = 0;
    for (std::size_t k = 0; k < distribution.offsets.size(); ++k) {
        const double moment = distribution.probabilities[k] * distribution.offsets[k];
        mean += moment, squares += moment * distribution.offsets[k];
    }
    return std::max(squares - mean * mean, 0.05);
}

}  // namespace

const std::vector<double>& TiltedDistribution::at(const Inputs& inputs, std::size_t row,
                                                  std::vector<double>& room) const {
    if (terms.empty()) return probabilities;
    double theta = 0;
    for (const Term& term : terms) {
        theta += term.coefficient * term.of(inputs.feature(term.feature, row));
    }
    const double most = kSteepest / (offsets.back() - offsets.front());
    const double step = std::exp(std::clamp(theta, -most, most));
    room.resize(probabilities.size());
    double power = 1, total = room[0] = probabilities[0];
    for (std::size_t k = 1; k < room.size(); ++k) {
        const int gap = offsets[k] - offsets[k - 1];
        power *= gap == 1 ? step : std::pow(step, gap);
        total += room[k] = probabilities[k] * power;
    }
    const double scale = 1 / total;
    for (double& probability : room) probability *= scale;
    return room;
}

double add_terms(TiltedDistribution& distribution, const Sample& sample,
                 std::vector<double> costs) {
    const double variance = offset_variance(distribution),
                 cheapest = *std::min_element(costs.begin(), costs.end());
    std::vector<double> ridges;
    const auto settle = [&](TiltedDistribution& moved, Residuals fit, int steps) {
        for (int step = 0; step < steps; ++step) {
            improve(moved, sample, fit, ridges);
            fit = residuals(moved, sample);
        }
        for (std::size_t j = 0; j < ridges.size(); ++j) {
            fit.log_likelihood -= 0.5 * ridges[j] * std::pow(moved.terms[j].coefficient, 2);
        }
        return fit;
    };
    Residuals fit = settle(distribution, residuals(distribution, sample), 1);
    double rise = 0;
    while (distribution.terms.size() < kMostTerms) {
        const Offer offer = best_offer(sample, fit, costs, variance);
        if (offer.gain <= 0) break;
        TiltedDistribution longer = distribution;
        longer.terms.push_back(offer.term);
        ridges.push_back(offer.ridge);
        Residuals closer = settle(longer, fit, kNewtonSteps);
        const double gain = closer.log_likelihood - fit.log_likelihood - offer.cost;
        if (!(gain > 0)) break;
        distribution = std::move(longer), fit = std::move(closer);
        rise += gain, costs[offer.term.feature] = cheapest;
    }
    return rise;
}

}  // namespace bu::bayesian_trees
