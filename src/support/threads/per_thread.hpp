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
    if (!own_) {
      own_ = make();
      thread_local const Deleter deleter;
    }
    return *own_;
  }

 private:
  struct Deleter {
    ~Deleter() {
      if constexpr (requires { own_->at_thread_end(); }) own_->at_thread_end();
      delete std::exchange(own_, nullptr);
    }
  };

  static inline constinit thread_local T* own_ = nullptr;
};

}  // namespace sennit
