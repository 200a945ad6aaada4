#include "support/no_fork.hpp"

#include <atomic>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace bu {
namespace {

// Counters rather than a shared mutex, which only the thread that locked it may unlock.
std::atomic<int> holding_off_forks{0}, waiting_forks{0};

#ifndef _WIN32
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] {
        ++waiting_forks;
        while (holding_off_forks != 0) std::this_thread::yield();
    },
    [] { --waiting_forks; }, [] { holding_off_forks = waiting_forks = 0; });
#endif

}  // namespace

NoFork::NoFork() {
    for (++holding_off_forks; waiting_forks != 0; ++holding_off_forks) {
        --holding_off_forks;
        while (waiting_forks != 0) std::this_thread::yield();
    }
}

NoFork::~NoFork() { --holding_off_forks; }

}  // namespace bu
