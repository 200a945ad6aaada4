#pragma once

namespace bu {

// While one of these lives, a fork on another thread waits, so a child never finds data half
// changed or a mutex that nobody will release. The work must be short, must not wait for the
// host, and must not make a second one.
class NoFork {
  public:
    NoFork();
    NoFork(const NoFork&) = delete;
    ~NoFork();
};

}  // namespace bu
