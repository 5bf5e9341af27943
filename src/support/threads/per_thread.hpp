#pragma once

#include <utility>

namespace sennit {

/// One `T` for each thread, made on first use. Unlike a `thread_local T`, it may still be used
/// while the thread's other objects are destroyed. If it has `at_thread_end()`, that is called
/// first.
template <class T>
class PerThread {
 public:
  /// `make()` gives a new T.
  static T& get(const auto& make) {
    if (!own) {
      own = make();
      thread_local const Deleter deleter;
    }
    return *own;
  }

 private:
  struct Deleter {
    ~Deleter() {
      if constexpr (requires { own->at_thread_end(); }) own->at_thread_end();
      delete std::exchange(own, nullptr);
    }
  };

  static inline constinit thread_local T* own = nullptr;
};

}  // namespace sennit
