#pragma once

#include <type_traits>

namespace sennit::detail {

template <class Signature>
class FunctionRef;

/// A borrowed callable: no allocation, and no <functional> in users' builds.
template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, FunctionRef>)
  FunctionRef(const F& function)
      : object_(&function), call_([](const void* object, Args... args) -> R {
          return (*static_cast<const F*>(object))(static_cast<Args>(args)...);
        }) {}

  R operator()(Args... args) const { return call_(object_, static_cast<Args>(args)...); }

 private:
  const void* object_;
  R (*call_)(const void*, Args...);
};

}  // namespace sennit::detail
