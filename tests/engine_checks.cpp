// The engine's checks without Python, for sanitizers and for other processors under emulation.
// The digests printed are the same on every platform whose C library rounds alike.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>

#include "dirichlet/dirichlet_sum.hpp"
#include "engine/episodes.hpp"
#include "engine/solve.hpp"
#include "kernels/dispatch.hpp"
#include "synthetic.hpp"

namespace bu {
namespace {

int failures = 0;

void expect(bool fact, const char* subject, const char* claim) {
    if (fact) return;
    ++failures;
    std::printf("FAILED %s: %s\n", subject, claim);
}

void check_gamma(const Kernels& isa) {
    const std::vector<float> shapes{0.05f, 0.5f, 1, 2, 30, 1e4f, 1e7f};
    const int size = static_cast<int>(shapes.size()), samples = 50000;
    std::vector<float> draws(as_size(size * samples));
    isa.gamma_draws(shapes.data(), size, samples, Key(0), draws.data());
    for (std::size_t column = 0; column < shapes.size(); ++column) {
        const double shape = shapes[column];
        double first = 0, second = 0;
        for (std::size_t i = column; i < draws.size(); i += shapes.size()) {
            first += (draws[i] - shape) / std::sqrt(shape * samples);
            second += std::pow(draws[i] - shape, 2) / shape / samples;
        }
        expect(std::abs(first) < 4, isa.name, "a Gamma draw's mean is its shape");
        expect(std::abs(second - 1) < 4 * std::sqrt((2 + 6 / shape) / samples), isa.name,
               "a Gamma draw's variance is its shape");
    }
}

void check_selection(const Kernels& isa) {
    for (const int samples : {1, 9, 64, 201}) {
        std::vector<std::int32_t> draws;
        for (int i = 0; i < samples; ++i) draws.push_back(int((Key(1) / i).low() % 60000) - 30000);
        std::vector<std::int32_t> sorted = draws;
        std::sort(sorted.begin(), sorted.end(), std::greater<>());
        for (int rank = 1, chosen = 0; rank <= samples; ++rank) {
            isa.select_largest(draws.data(), 1, samples, rank, &chosen);
            expect(chosen == sorted[as_size(rank - 1)], isa.name, "selection equals sorting");
        }
    }
}

// With counts of 1 on 0, 1/2 and 1, the tail above x > 1/2 is 2 (1 - x)^2.
void check_dirichlet() {
    const double x = DirichletSum({1, 1, 1}, {0, 0.5, 1}).upper_quantile(std::log(0.02));
    expect(std::abs(x - 0.9) < 1e-12, "DirichletSum", "the quantile of a triangular law");
}

std::vector<double> checked_optimum(const Model& model) {
    const std::size_t states = as_size(model.states);
    std::vector<double> values(as_size(model.horizon + 1) * (states + 1)), plain(states, 0);
    std::vector<std::int32_t> policy(as_size(model.horizon) * states);
    Team team(2);
    solve(model, 1, values.data(), policy.data(), team);
    for (int step = 0; step < model.horizon; ++step) {
        const std::vector<double> next = plain;
        const Outcomes& all = model.outcomes;
        for (std::size_t pair = 0; pair < states * as_size(model.actions); ++pair) {
            double q = 0;
            for (auto i = all.first[pair]; i < all.first[pair + 1]; ++i) {
                const double later = all.terminated[i] ? 0 : next[as_size(all.next_state[i])];
                q += all.probability[i] * (all.reward[i] + later);
            }
            double& value = plain[pair / as_size(model.actions)];
            value = pair % as_size(model.actions) == 0 ? q : std::max(value, q);
        }
    }
    const auto near = [](double a, double b) { return std::abs(a - b) < 1e-12; };
    expect(std::equal(plain.begin(), plain.end(), values.begin(), near), "solve",
           "it equals a plain induction");
    return values;
}

std::uint32_t digest_of_plan(const Agent& agent, const Recipe& recipe, const Kernels& isa,
                             int threads) {
    const Task& task = agent.task;
    std::vector<std::int32_t> policy(as_size(task.horizon * task.tiling.padded_states()));
    std::vector<double> q(as_size(task.horizon) * task.pairs());
    Team team(threads);
    PlanRequest request{agent.evidence, Scope::planned, agent.packed(), Key(5), 10,
                        team,           policy.data()};
    request.q_values = q.data();
    isa.make_planner(task, recipe, Key(6))->plan(request);
    Key digest(0);
    for (const double value : q) digest = digest / std::llround(value * 0x1p30);
    const PolicyView view{policy.data(), as_size(task.tiling.padded_states())};
    for (int step = 0; step < task.horizon; ++step) {
        for (int state = 0; state < task.states; ++state) digest = digest / view[step][state];
    }
    return digest.low();
}

// Two light outcomes for every third pair.
PseudoCounts guesses(const Task& task) {
    PseudoCounts pseudo_counts(2 * task.pairs(), false);
    for (int pair = 0; as_size(pair) < task.pairs(); pair += 3) {
        for (int atom = 0; atom < 2; ++atom) {
            const Key key = Key(2) / pair / atom;
            pseudo_counts.add(0, pair,
                              {key.uniform(), (key / 0).uniform(), pair % task.states, false});
        }
    }
    pseudo_counts.finish(task);
    return pseudo_counts;
}

void check_backup(const char* backup, const Recipe& recipe, const RandomModel& draw, bool staged,
                  int episodes, bool borrows = false) {
    const std::vector<double> optimum = checked_optimum(*draw.model);
    Agent agent(draw.task(staged), recipe, 0, kernels().make_planner);
    if (borrows) agent.evidence.borrow(guesses(agent.task));
    std::vector<double> regret(as_size(episodes)), returns(regret);
    std::int64_t finished = 0;
    Team team(2);
    play(*draw.model, optimum.data(), agent, episodes, {regret.data(), returns.data(), &finished},
         team);
    expect(*std::min_element(regret.begin(), regret.end()) >= 0, backup, "no regret is negative");

    const std::uint32_t digest = digest_of_plan(agent, recipe, kernels(), 1);
    std::printf("%-12s %5d states  %08x\n", backup, draw.model->states, digest);
    for (const Kernels* isa : supported_kernels()) {
        expect(digest_of_plan(agent, recipe, *isa, 3) == digest, backup,
               "every instruction set and thread count gives one plan");
    }
}

}  // namespace
}  // namespace bu

int main() {
    using namespace bu;
    for (const Kernels* isa : supported_kernels()) check_gamma(*isa), check_selection(*isa);
    check_dirichlet();
    const RandomModel small(7, 3, 5), large(3100, 4, 4);
    for (const auto& [name, backup] : kBackups) {
        check_backup(name, paper_recipe(backup), small, true, 100);
        check_backup(name, paper_recipe(backup), large, false, 20);
    }
    for (const auto backup :
         {Recipe::Backup::sample, Recipe::Backup::incremental, Recipe::Backup::fitted}) {
        check_backup("borrowing", paper_recipe(backup), large, false, 5, true);
    }
    std::printf("%d failures, with %s\n", failures, kernels().name);
    return failures != 0;
}
