// Calling the library without the GIL, and Python from the library.
//
// Whatever may wait for work, or for one of the library's locks, does so without the GIL: the work
// may be a host step that needs it.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "stable_abi.hpp"
#include "support/for_bindings.hpp"
#include "support/process/fork.hpp"

namespace sennit::python {

namespace nb = nanobind;

/// Once Python is ending, it ends a daemon thread that takes the GIL, by unwinding its stack. That
/// would abort in a destructor, so the thread sleeps instead. What is caught has a null address.
template <class Take>
[[gnu::no_sanitize("null")]] void take_gil(const Take& take) {
  try {
    take();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

/// Python's header declares it without `extern "C"`.
int tracemalloc_untrack(unsigned domain, std::uintptr_t address) asm("PyTraceMalloc_Untrack");

class WithGil {
 public:
  WithGil() {
    const bool is_new = make_thread_state();
    take_gil([&] { state_ = PyGILState_Ensure(); });
    if (is_new) PyGILState_Release(PyGILState_LOCKED);  // so that the last release frees the state
  }
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  /// Python 3.11 locks its list of threads to add one, without the GIL, and a child that is forked
  /// just then hangs on that lock. Under tracemalloc, adding one waits for the GIL, which a NoFork
  /// must not.
  static bool make_thread_state() {
#if PY_MINOR_VERSION > 11
    return false;
#else
    constexpr int tracemalloc_is_off = -2;
    if (PyGILState_GetThisThreadState() || tracemalloc_untrack(0, 0) != tracemalloc_is_off)
      return false;
    const detail::NoFork no_fork;
    return PyThreadState_New(PyInterpreterState_Main()) != nullptr;
#endif
  }

  PyGILState_STATE state_{};
};

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    take_gil([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// A reference that any thread may copy and drop. Making it needs the GIL.
inline std::shared_ptr<PyObject> shared(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* dropped) {
            if (!Py_IsInitialized()) return;
            const WithGil locked;
            Py_DECREF(dropped);
          }};
}

/// A Python exception that, unlike nanobind's, the library may keep and throw more than once.
struct Raised : std::runtime_error {
  explicit Raised(const nb::python_error& error)
      : std::runtime_error(nb::repr(error.value()).c_str()), exception(shared(error.value())) {}

  std::shared_ptr<PyObject> exception;
};

/// Runs Python's signal handlers, which only its main thread does.
inline void check_signals() {
  if (gettid() != getpid()) return;
  const WithGil locked;
  if (PyErr_CheckSignals() != 0) throw Raised(nb::python_error());
}

/// Calls `work` without the GIL. Ctrl-C stops what it runs. It may take the Interruptible, to poll.
template <class Work>
auto working(const Work& work) {
  const WithoutGil unlocked;
  detail::Interruptible signals(check_signals);
  const auto call = [&] {
    if constexpr (std::is_invocable_v<Work>) {
      return work();
    } else {
      return work(signals);
    }
  };
  const auto raise_signal = [&] {
    if (signals.thrown()) std::rethrow_exception(signals.thrown());
  };
  try {
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      raise_signal();
    } else {
      auto result = call();
      raise_signal();
      return result;
    }
  } catch (...) {
    raise_signal();
    throw;
  }
}

/// For Python to own a `T` whose destructor may wait.
template <class T>
class Held {
 public:
  template <class... A>
  explicit Held(std::in_place_t /*tag*/, A&&... arguments)
      : value_(std::in_place, std::forward<A>(arguments)...) {}
  Held(T value) : value_(std::move(value)) {}
  Held(Held&&) = default;
  ~Held() {
    if (!PyGILState_Check()) return;
    const WithoutGil unlocked;
    value_.reset();
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): only the destructor empties it
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<T> value_;
};

/// `function()`, for the library to call before `working` returns.
inline auto calling(nb::handle function) {
  return [function] {
    const WithGil locked;
    function();
  };
}

}  // namespace sennit::python
