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

using Clock = std::chrono::steady_clock;

// Where other programs hold the cores, a region can wait a whole time slice for its last thread.
// After a region that one thread would have finished sooner, work stays on one for a while.
std::atomic<Clock::time_point> alone_until{};

[[maybe_unused]] void back_off(Clock::duration loss) {
    if (loss < std::chrono::microseconds(500)) return;
    alone_until = Clock::now() + std::min<Clock::duration>(16 * loss, std::chrono::seconds(1));
}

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
    const auto now = Clock::now();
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
    const Clock::time_point start = Clock::now();
    if (threads <= 1 || start < alone_until.load()) {
        take_share(0, 1);
    } else {
#ifdef _OPENMP
        std::atomic<Clock::rep> worked{0};
#pragma omp parallel num_threads(threads)
        {
            const Clock::time_point woken = Clock::now();
            take_share(omp_get_thread_num(), omp_get_num_threads());
            worked += (Clock::now() - woken).count();
        }
        back_off(Clock::now() - start - Clock::duration(worked.load()));
#endif
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace bu
