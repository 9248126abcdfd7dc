// A small pool of threads, started on first use. OpenMP's hangs in a forked child, and clashes
// with the copy that other libraries bring.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>

namespace orthogon {

std::size_t thread_limit();
void set_thread_limit(std::size_t count);

// Sets a limit that holds for the calling thread alone, and returns the last one. Zero is none.
std::size_t swap_own_limit(std::size_t count);

// While one lives, long work that its thread starts calls `check` now and then, on that thread. If
// the check throws, the work is abandoned, so its output must be one that nobody else can see.
class Interruptible {
 public:
  using Check = void (*)();

  explicit Interruptible(Check check);
  Interruptible(const Interruptible&) = delete;
  ~Interruptible();

 private:
  Check outer_;
};

// One thread's way to claim tasks. It starts with a contiguous share, so that threads do not fault
// on the same pages of a fresh output, and then helps with the shares of the others.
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

// Calls `body` once on each of as many threads as `cycles` of work can repay, the caller's among
// them, and returns when all have. An exception from any of them is thrown again here.
void parallel(std::size_t n_tasks, double cycles, const std::function<void(Tasks&)>& body);

}  // namespace orthogon
