// Letting other Python threads run, and Ctrl-C through, while the core works.
#pragma once

#include <nanobind/nanobind.h>

#include <thread>

#include "core/pool.h"

namespace orthogon {

// Only this thread runs signal handlers. Any other could be asked to take the GIL while Python is
// shutting down, which would end it in the middle of the work.
inline unsigned long main_thread = 0;

class Released {
 public:
  explicit Released(bool interruptible = true)
      : checks_(interruptible && PyThread_get_thread_ident() == main_thread ? check : nullptr),
        state_(PyEval_SaveThread()) {}

  // Before 3.14, Python ends a daemon thread that asks for the GIL at shutdown by unwinding its
  // stack, which would abort the process here. The thread waits for the end instead.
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
