// The engine's inner loops on one thread, each beside the standard library or the baseline code.
//
//     cmake -B build -DBU_PROGRAMS=ON -DBU_PYTHON=OFF && cmake --build build
//     build/microbenchmarks

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <random>
#include <tuple>

#include "kernels/dispatch.hpp"
#include "synthetic.hpp"

namespace bu {
namespace {

constexpr int kPairs = 512, kSamples = 64, kRank = 10;

// The least of 20 timings, for each of the items that `work` handles.
template <class Work>
double nanoseconds(double items, const Work& work) {
    using Clock = std::chrono::steady_clock;
    std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
    for (int round = 0; round < 20; ++round) {
        const auto start = Clock::now();
        work();
        least = std::min<decltype(least)>(least, Clock::now() - start);
    }
    return least.count() / items;
}

void report(const char* what, const char* how, double time, double peer) {
    std::printf("%-28s %-26s %8.2f ns %6.1fx\n", what, how, time, peer / time);
}

void time_gamma() {
    std::vector<float> shapes, draws(kPairs * kSamples);
    for (int i = 0; i < kPairs; ++i) shapes.push_back(float(1 + (Key(0) / i).low() % 100));
    std::mt19937 bits;
    const double peer = nanoseconds(kPairs * kSamples, [&] {
        for (std::size_t pair = 0; pair < kPairs; ++pair) {
            std::gamma_distribution<float> gamma(shapes[pair]);
            std::generate_n(&draws[pair * kSamples], kSamples, [&] { return gamma(bits); });
        }
    });
    report("a Gamma draw", "std::gamma_distribution", peer, peer);
    for (const Kernels* isa : supported_kernels()) {
        const auto work = [&] {
            isa->gamma_draws(shapes.data(), kPairs, kSamples, Key(bits()), draws.data());
        };
        report("", isa->name, nanoseconds(kPairs * kSamples, work), peer);
    }
}

void time_selection() {
    std::vector<std::int32_t> draws, chosen(kPairs);
    for (int i = 0; i < kPairs * kSamples; ++i) draws.push_back(int((Key(0) / i).low() % 30000));
    const double peer = nanoseconds(kPairs, [&] {
        for (std::size_t pair = 0; pair < kPairs; ++pair) {
            std::int32_t row[kSamples];
            std::copy_n(&draws[pair * kSamples], kSamples, row);
            std::nth_element(row, row + kSamples - kRank, row + kSamples);
            chosen[pair] = row[kSamples - kRank];
        }
    });
    report("the 10th largest of 64", "std::nth_element", peer, peer);
    for (const Kernels* isa : supported_kernels()) {
        const auto work = [&] {
            isa->select_largest(draws.data(), kPairs, kSamples, kRank, chosen.data());
        };
        report("", isa->name, nanoseconds(kPairs, work), peer);
    }
}

std::vector<Transition> random_transitions(const Model& model, int size) {
    std::vector<Transition> rows;
    for (int i = 0; i < size; ++i) {
        const int outcome = int((Key(1) / i).low() % (4 * kPairs)), pair = outcome / 4;
        rows.push_back({1, pair / model.actions, pair % model.actions,
                        model.outcomes.reward[outcome], model.outcomes.next_state[outcome], false});
    }
    return rows;
}

void time_counts(const std::vector<Transition>& rows, Evidence& evidence) {
    const double size = static_cast<double>(rows.size());
    std::map<std::tuple<int, int, int, double>, int> plain;
    const double peer = nanoseconds(size, [&] {
        for (const Transition& t : rows) ++plain[{t.state, t.action, t.next_state, t.reward}];
    });
    report("a count update", "std::map", peer, peer);
    const auto one_by_one = [&] {
        for (const Transition& row : rows) evidence.add(row);
    };
    report("", "one by one", nanoseconds(size, one_by_one), peer);
    report("", "in a batch", nanoseconds(size, [&] { evidence.add(rows); }), peer);
}

void time_backup(const char* what, Recipe::Backup backup, const Task& task,
                 const Evidence& evidence) {
    Packed packed(task);
    packed.pack(evidence, Scope::planned, 1);
    std::vector<std::int32_t> policy(as_size(task.horizon * task.tiling.padded_states()));
    Team team;
    double peer = 0;
    for (const Kernels* isa : supported_kernels()) {
        const auto planner = isa->make_planner(task, paper_recipe(backup), Key(0));
        const double time = nanoseconds(kPairs * task.horizon, [&] {
            planner->plan({evidence, Scope::planned, packed, Key(1), 1, team, policy.data()});
        });
        report(peer == 0 ? what : "", isa->name, time, peer == 0 ? time : peer);
        if (peer == 0) peer = time;
    }
}

}  // namespace
}  // namespace bu

int main() {
    using namespace bu;
    time_gamma();
    time_selection();
    const RandomModel draw(kPairs / 4, 4, 30);
    const Task task = draw.task(false);
    Evidence evidence(task, Key(0));
    time_counts(random_transitions(*draw.model, 50000), evidence);
    evidence.commit();
    time_backup("a pair's backup, 64 samples", Recipe::Backup::sample, task, evidence);
    time_backup("a pair's backup, fitted", Recipe::Backup::fitted, task, evidence);
}
