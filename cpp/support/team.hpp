#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

namespace bu {

// What the engine asks of the program that calls it. Either function may throw to end the work.
struct Host {
    std::function<void()> check_in = [] {};  // about every 50 ms, on the calling thread
    std::function<void(double bytes)> require_memory = [](double) {};
};

// The threads of one call into the engine.
class Team {
  public:
    explicit Team(int threads = 1, Host host = {});

    static bool has_openmp();
    int threads() const { return threads_; }

    // Calls work(part, thread) for each part, and rethrows here the first exception thrown.
    template <class Work>
    void for_each(int parts, const Work& work) {
        if (parts == 1) return work(0, 0);
        spread(parts, std::cref(work));
    }

    // Long work calls this from any thread. It throws once the work should stop.
    void poll();

    void require_memory(double bytes) const { host_.require_memory(bytes); }

  private:
    void spread(int parts, const std::function<void(int, int)>& work);

    int threads_;
    Host host_;
    std::thread::id caller_ = std::this_thread::get_id();
    std::chrono::steady_clock::time_point last_check_in_ = std::chrono::steady_clock::now();
    std::atomic<bool> failed_{false};
};

}  // namespace bu
