#pragma once

#include <functional>
#include <optional>

namespace bu {

// Which backup to plan with, and its settings. Each backup reads one group of them.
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
        custom,
        empirical,
    };

    // Bayes-UCBVI's four methods.
    struct Quantile {
        double tail = 0.5;    // 1 - quantile, or where `rising` the greatest tail
        bool rising = false;  // see Schedule
        int samples = 1;
        double prior_count = 1;
        std::optional<double> pseudo_reward;  // see Task::pseudo_target
        std::optional<double> delta;          // asks for the regret theorem's tails
    };

    // The logarithm in Hoeffding's and Bernstein's bonuses.
    struct Confidence {
        double delta = 0.05;
        std::optional<double> episodes;
    };

    struct PsrlPrior {
        double transitions = 1, rewards = 1;
    };

    // Fills Q, (S, A), from the next step's values, (S,).
    using Custom = std::function<void(int step, const double* next, double* q)>;

    explicit Recipe(Backup backup) : backup(backup) {}

    Backup backup;
    Quantile quantile;
    Confidence confidence;
    PsrlPrior psrl;
    Custom custom;
};

}  // namespace bu
