#include "support/team.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace bu {
namespace {

struct Cancelled {};  // another thread holds the real exception

// libgomp deadlocks in a child forked after any parallel region, even another library's.
bool forked = false;
#if defined(_OPENMP) && !defined(_WIN32)
[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif

}  // namespace

Team::Team(int threads, Host host)
    : threads_(has_openmp() && !forked ? std::max(threads, 1) : 1), host_(std::move(host)) {}

bool Team::has_openmp() {
#ifdef _OPENMP
    return true;
#else
    return false;
#endif
}

void Team::poll() {
    if (failed_.load(std::memory_order_relaxed)) throw Cancelled{};
    if (std::this_thread::get_id() != caller_) return;
    const auto now = std::chrono::steady_clock::now();
    if (now - last_check_in_ < std::chrono::milliseconds(50)) return;
    last_check_in_ = now;
    host_.check_in();
}

void Team::spread(int parts, const std::function<void(int, int)>& work) {
    std::exception_ptr failure;
    // A thread takes the same parts at every step, so their data stays in its cache.
    const auto take_share = [&](int thread, int threads) {
        try {
            for (int part = thread; part < parts; part += threads) {
                work(part, thread);
                poll();
            }
        } catch (...) {
            if (!failed_.exchange(true)) failure = std::current_exception();
        }
    };
    // With under two parts a thread, waking the team costs more than it saves.
    const int threads = std::min(threads_, parts / 2);
    if (threads <= 1) {
        take_share(0, 1);
    } else {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
        take_share(omp_get_thread_num(), omp_get_num_threads());
#endif
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace bu
