// What host steps and native kernels are recorded from.
#pragma once

#include <initializer_list>
#include <memory>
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
};

/// `{x, y}`, or a vector of views.
struct Uses {
  Uses() = default;
  Uses(std::initializer_list<Use> uses) : list(uses) {}
  template <class X>
  Uses(const std::vector<X>& uses) : list(uses.begin(), uses.end()) {}

  std::vector<Use> list;
};

/// An owned function of a tile.
struct Closure {
  template <class F>
  explicit Closure(std::in_place_t /*tag*/, F function)
      : object(std::make_shared<F>(std::move(function))),
        call([](void* self, const Box& tile) { (*static_cast<F*>(self))(tile); }) {}

  std::shared_ptr<void> object;
  void (*call)(void*, const Box&);
};

[[noreturn]] SENNIT_API void throw_no_such_dimension(int dimension, int rank);

SENNIT_API void record_host(const Label& label, const Uses& reads, const Uses& writes,
                            Closure closure);
/// A range of rank 0 is run whole.
SENNIT_API void record_native(const Label& label, const Box& range, const Uses& reads,
                              const Uses& writes, Closure closure, std::int64_t reach,
                              bool programmatic);

}  // namespace sennit::detail
