// A small pool of threads, started on first use. OpenMP is not used because it hangs in a forked
// child, and clashes with the copies of its runtime that other libraries load.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>

namespace orthogon {

std::size_t thread_limit();
void set_thread_limit(std::size_t count);

// Sets a limit for the calling thread only, and returns the previous one. Zero removes it.
std::size_t swap_own_limit(std::size_t count);

// Another library's threads, started as by libgomp's GOMP_parallel. They spin for milliseconds
// after its own work, so a pool beside them would get only half of each core.
using Team = void (*)(void (*job)(void*), void* data, unsigned n_threads, unsigned flags);

// Makes the calling thread use a team in place of the pool, and returns the previous one. Null
// removes it. A forked child, in which the team's threads are gone, uses the pool regardless.
Team swap_own_team(Team team);

// While this object exists, long work started by its thread calls `check` periodically on that
// thread. If `check` throws, the work stops half done, so its output must not be visible elsewhere.
class Interruptible {
 public:
  using Check = void (*)();

  explicit Interruptible(Check check);
  Interruptible(const Interruptible&) = delete;
  ~Interruptible();

 private:
  Check outer_;
};

// A thread's source of tasks. The thread starts with a contiguous share, so that threads do not
// page-fault on the same pages of a new output, and then steals from the shares of the others.
class Tasks {
 public:
  struct alignas(64) Share {
    std::atomic<std::size_t> next;
    std::size_t end;
  };

  Tasks(Share* shares, std::size_t n_shares, std::size_t own, Interruptible::Check check);

  bool claim(std::size_t& task);

 private:
  Share* shares_;
  std::size_t n_shares_, current_, unvisited_;
  Interruptible::Check check_;
  std::chrono::steady_clock::time_point next_check_;
};

// Calls `body` once on each thread, including the caller's, and returns when all have finished. The
// number of threads follows from `cycles`, the estimated work. An exception in any is rethrown.
void parallel(std::size_t n_tasks, double cycles, const std::function<void(Tasks&)>& body);

}  // namespace orthogon
