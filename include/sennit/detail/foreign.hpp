// What host steps and native kernels are recorded from.
#pragma once

#include <initializer_list>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "sennit/detail/arguments.hpp"
#include "sennit/scalar.hpp"
#include "sennit/view.hpp"

namespace sennit::detail {

/// Something that a function says it touches.
struct Use {
  template <class T, int Rank>
  Use(const View<T, Rank>& view) : handle(Inside::of(view)), writable(!std::is_const_v<T>) {}
  template <class T>
  Use(const Scalar<T>& scalar) : handle(Inside::of(scalar)), writable(false) {}
  template <class T>
  Use(const Variable<T>& variable) : handle(Inside::of(variable)), writable(true) {}

  Use(Adopt, const Handle& untyped, bool may_write) : handle(untyped), writable(may_write) {}

  Handle handle;
  bool writable;
  bool anywhere = false;
  bool overwrites = false;  // it writes every element, and reads none
};

/// `{x, y}`, or a vector of views.
struct Uses {
  Uses() = default;
  Uses(std::initializer_list<Use> uses) : list(uses) {}
  template <class X>
  Uses(const std::vector<X>& uses) : list(uses.begin(), uses.end()) {}

  std::vector<Use> list;
};

/// Zeroed, so that the padding of equal closures is equal.
SENNIT_API std::shared_ptr<void> allocate_closure(std::size_t bytes, std::size_t alignment);

/// An owned function of a tile.
struct Closure {
  template <class F>
  explicit Closure(std::in_place_t /*tag*/, F function)
      : object(moved<F>(std::addressof(function))),
        call([](void* self, const Box& tile) { (*static_cast<F*>(self))(tile); }),
        move(moved<F>),
        constant_bytes(std::is_invocable_v<const F&, const Box&> ? sizeof(F) : 0) {}

  std::shared_ptr<void> object;
  void (*call)(void*, const Box&);
  std::shared_ptr<void> (*move)(void*);  // to a new object
  std::size_t constant_bytes;            // 0 if a call may change it

 private:
  template <class F>
  static std::shared_ptr<void> moved(void* from) {
    std::shared_ptr<void> memory = allocate_closure(sizeof(F), alignof(F));
    void* made = ::new (memory.get()) F(std::move(*static_cast<F*>(from)));
    return {made, [memory = std::move(memory)](void* self) { static_cast<F*>(self)->~F(); }};
  }
};

/// Calls `function(arguments()...)`, and is mutable only if `function` is.
template <auto... arguments, class Function>
Closure closure_of(Function function) {
  if constexpr (std::is_invocable_v<const Function&, decltype(arguments())...>) {
    return Closure(std::in_place, [function = std::move(function)](const Box& /*tile*/) {
      function(arguments()...);
    });
  } else {
    return Closure(std::in_place, [function = std::move(function)](const Box& /*tile*/) mutable {
      function(arguments()...);
    });
  }
}

[[noreturn]] SENNIT_API void throw_no_such_dimension(int dimension, int rank);

SENNIT_API void record_host(const Label& label, const Uses& reads, const Uses& writes,
                            Closure closure);
/// A range of rank 0 is run whole.
SENNIT_API void record_native(const Label& label, const Box& range, const Uses& reads,
                              const Uses& writes, Closure closure, std::int64_t reach,
                              bool programmatic);

}  // namespace sennit::detail
