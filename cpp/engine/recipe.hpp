#pragma once

#include <functional>
#include <optional>

#include "engine/step_bounds.hpp"

namespace bu {

// Which backup to plan with, and its settings. Each backup reads only its own.
struct Recipe {
    enum class Backup {
        sample,
        incremental,
        fitted,
        exact,
        practical,
        hoeffding,
        bernstein,
        rlsvi,
        psrl,
        ucrl,
        eqo,
        k_learning,
        q_learning,
        custom,
        empirical,
    };

    // Bayes-UCBVI's four methods.
    struct Quantile {
        double tail = 0.5;             // 1 - quantile, or where `rising` the greatest tail
        bool rising = false;           // see Schedule
        bool empirical_prior = false;  // see OptimisticPrior
        int samples = 1;
        double prior_count = 1;
        std::optional<double> pseudo_reward;  // see Task::pseudo_target
        std::optional<double> delta;          // asks for the regret theorem's tails
    };

    // The logarithm in Hoeffding's, Bernstein's and Q-learning's bonuses, and UCRL2's radii.
    struct Confidence {
        double delta = 0.05;
        std::optional<double> episodes;
        double reward_scale = 1, transition_scale = 1;
    };

    struct PsrlPrior {
        double transitions = 1, rewards = 1;
    };

    struct Eqo {
        double scale = 1, growth = 0;
    };

    // Factors on the deviations, and on the temperature alone.
    struct KLearning {
        double scale = 1, temperature = 1;
    };

    struct QLearning {
        double scale = 0;                     // of the bonus
        double epsilon = 0;                   // the chance of a random action
        double initial = 1;                   // Q at first, from 0 for D to 1 for U
        std::optional<double> learning_rate;  // by default (m + 1) / (m + n)
        std::optional<double> rate_horizon;   // m, by default H
    };

    // Fills Q, (S, A), from the next step's values, (S,).
    using Custom = std::function<void(const StepBounds& bounds, const double* next, double* q)>;

    explicit Recipe(Backup backup) : backup(backup) {}

    // The default skips the plans, and the sweeps, that would change little: see Replanning and
    // Settling. The published algorithms and the baselines plan in full before every episode.
    bool lazy = false;

    Backup backup;
    Quantile quantile;
    Confidence confidence;
    PsrlPrior psrl;
    Eqo eqo;
    KLearning k_learning;
    QLearning q_learning;
    Custom custom;
};

}  // namespace bu
