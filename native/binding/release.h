// Releases the GIL while the core runs, and lets Ctrl-C interrupt it.
#pragma once

#include <nanobind/nanobind.h>

#include <thread>

#include "core/pool.h"

namespace orthogon {

// Only the main thread runs signal handlers, so only it checks for signals. Another thread that
// took the GIL to check while Python is shutting down would be terminated mid-call.
inline unsigned long main_thread = 0;

class Released {
 public:
  explicit Released(bool interruptible = true)
      : checks_(interruptible && PyThread_get_thread_ident() == main_thread ? check : nullptr),
        state_(PyEval_SaveThread()) {}

  // Before 3.14, Python ends a daemon thread that asks for the GIL at shutdown by unwinding its
  // stack, which would abort the process here. The thread sleeps until the process exits instead.
  ~Released() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  static void check() {
    nanobind::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  }

  Interruptible checks_;
  PyThreadState* state_;
};

}  // namespace orthogon
