#include "core/pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace orthogon {
namespace {

using std::size_t;

// Waking a thread is not worthwhile for less work than this.
constexpr double kCyclesPerThread = 100'000;

// An idle thread spins this long before it sleeps: longer than the gap between calls in a Python
// loop, but not so long that it takes a core from the next library that is called.
constexpr std::chrono::microseconds kSpin{100};

// Work longer than kCyclesUnchecked is checked for an interruption every kBetweenChecks.
constexpr double kCyclesUnchecked = 1e8;
constexpr std::chrono::milliseconds kBetweenChecks{100};

template <class Predicate>
void spin_until(Predicate ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

class Pool {
 public:
  // Runs job(0) here, and job(1) … job(helpers) on whichever workers arrive before that returns.
  // While another call is using the pool, only job(0) runs. That call may be on this same thread,
  // if its interruption check ran a signal handler. The job must not throw.
  void run(size_t helpers, const std::function<void(size_t)>& job) {
    if (taken_.exchange(true)) return job(0);
    grow(helpers);
    {
      std::lock_guard lock(mutex_);
      job_ = &job;
      vacancies_ = helpers;
    }
    for (size_t i = 0; i < helpers; ++i) posted_.notify_one();
    job(0);
    std::unique_lock lock(mutex_);
    vacancies_ = 0;
    lock.unlock();
    spin_until([&] { return busy_ == 0; });
    lock.lock();
    finished_.wait(lock, [&] { return busy_ == 0; });
    taken_ = false;
  }

 private:
  void grow(size_t count) {
    try {
      for (; n_workers_ < count; ++n_workers_) std::thread([this] { work(); }).detach();
    } catch (const std::exception&) {
      // The system allows no more threads. Those that exist will claim every task.
    }
  }

  [[noreturn]] void work() {
    for (;;) {
      spin_until([&] { return vacancies_ > 0; });
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return vacancies_ > 0; });
      const size_t slot = vacancies_--;
      const auto& job = *job_;
      ++busy_;
      lock.unlock();
      job(slot);
      lock.lock();
      if (--busy_ == 0) finished_.notify_one();
    }
  }

  std::atomic<bool> taken_{false};
  std::mutex mutex_;
  std::condition_variable posted_, finished_;
  const std::function<void(size_t)>* job_ = nullptr;
  std::atomic<size_t> vacancies_{0}, busy_{0};
  size_t n_workers_ = 0;
};

// ThreadSanitizer cannot see how a team synchronises, so under it the pool does all the work.
#ifdef __SANITIZE_THREAD__
bool teams_work = false;
#else
bool teams_work = true;
#endif

// A pool is never destroyed: its workers outlive static destructors, and a forked child inherits
// locks that nobody will release, so it abandons the parent's pool for a new one.
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] {
    pool = new Pool;
    teams_work = false;
  });
#endif
  return new Pool;
}();

std::atomic<size_t> limit{1};
thread_local size_t own_limit = 0;
thread_local Interruptible::Check own_check = nullptr;
thread_local Team own_team = nullptr;

// As Pool::run. The team always has its full size, since libgomp ends the threads that one lacks.
void run_on_team(size_t helpers, const std::function<void(size_t)>& job) {
  struct Call {
    size_t helpers;
    const std::function<void(size_t)>& job;
    std::thread::id caller = std::this_thread::get_id();
    std::atomic<size_t> n_arrived{0};
  } call{helpers, job};
  const auto arrive = [](void* data) {
    Call& shared = *static_cast<Call*>(data);
    const size_t slot = std::this_thread::get_id() == shared.caller ? 0 : ++shared.n_arrived;
    if (slot <= shared.helpers) shared.job(slot);
  };
  own_team(arrive, &call, unsigned(thread_limit()), 0);
}

}  // namespace

size_t thread_limit() { return own_limit ? own_limit : limit.load(); }

size_t swap_own_limit(size_t count) { return std::exchange(own_limit, count); }

Team swap_own_team(Team team) { return std::exchange(own_team, team); }

void set_thread_limit(size_t count) { limit = std::max<size_t>(count, 1); }

Interruptible::Interruptible(Check check) : outer_(std::exchange(own_check, check)) {}

Interruptible::~Interruptible() { own_check = outer_; }

Tasks::Tasks(Share* shares, size_t n_shares, size_t own, Interruptible::Check check)
    : shares_(shares), n_shares_(n_shares), current_(own), unvisited_(n_shares), check_(check) {
  if (check_) next_check_ = std::chrono::steady_clock::now() + kBetweenChecks;
}

bool Tasks::claim(size_t& task) {
  if (check_ && std::chrono::steady_clock::now() >= next_check_) {
    check_();
    next_check_ = std::chrono::steady_clock::now() + kBetweenChecks;
  }
  for (; unvisited_ > 0; --unvisited_, current_ = (current_ + 1) % n_shares_) {
    task = shares_[current_].next.fetch_add(1, std::memory_order_relaxed);
    if (task < shares_[current_].end) return true;
  }
  return false;
}

void parallel(size_t n_tasks, double cycles, const std::function<void(Tasks&)>& body) {
  const size_t most = std::min(thread_limit(), n_tasks);
  const size_t n_threads = size_t(std::min(double(most), cycles / kCyclesPerThread));
  const Interruptible::Check check = cycles > kCyclesUnchecked ? own_check : nullptr;
  if (n_threads <= 1) {
    Tasks::Share all{{0}, n_tasks};
    Tasks tasks(&all, 1, 0, check);
    return body(tasks);
  }
  std::vector<Tasks::Share> shares(n_threads);
  for (size_t i = 0; i < n_threads; ++i) {
    shares[i].next = n_tasks * i / n_threads;
    shares[i].end = n_tasks * (i + 1) / n_threads;
  }
  std::vector<std::exception_ptr> errors(n_threads);
  const auto job = [&](size_t slot) {
    try {
      Tasks tasks(shares.data(), n_threads, slot, slot == 0 ? check : nullptr);
      body(tasks);
    } catch (...) {
      errors[slot] = std::current_exception();
      for (Tasks::Share& share : shares) share.next = share.end;  // which stops the others
    }
  };
  if (own_team && teams_work) {
    run_on_team(n_threads - 1, job);
  } else {
    pool->run(n_threads - 1, job);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace orthogon
