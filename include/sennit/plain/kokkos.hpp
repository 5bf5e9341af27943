// Takes over Kokkos's dispatch on its Serial and OpenMP backends.
//
// Kokkos asks FunctorPolicyExecutionSpace which backend's class should run a loop. Here the answer
// becomes Taken<Space>. Its classes offer the loop to Sennit, and else use the class of Space.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>

#include "sennit/plain/kokkos_policies.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace sennit {
namespace plain {

template <class Space>
struct Taken;

template <class Space>
struct Choose {
  using execution_space = Space;
};

#ifdef KOKKOS_ENABLE_SERIAL
template <>
struct Choose<Kokkos::Serial> {
  using execution_space = Taken<Kokkos::Serial>;
};
#endif

#ifdef KOKKOS_ENABLE_OPENMP
template <>
struct Choose<Kokkos::OpenMP> {
  using execution_space = Taken<Kokkos::OpenMP>;
};
#endif

/// `Holder` is the functor, or Kokkos's pair of a functor and a reducer.
template <class Holder, class Policy>
struct Closure {
  Holder holder;
  Iterator<Policy> iterator;

  /// Calls `natively` unless Sennit takes the loop.
  template <class Natively>
  bool offer(const Policy& policy, Loop& loop, const Natively& natively) const {
    loop.closure = this;
    loop.closure_bytes = sizeof *this;
    loop.threads = policy.space().concurrency();
    iterator.describe(policy, loop);
    if (Kokkos::Profiling::profileLibraryLoaded()) loop.refusal = "a Kokkos tool is loaded";
#ifdef _OPENMP
    if (omp_get_level() > 0) loop.refusal = "it is inside an OpenMP parallel region";
#endif
    if (launch(loop)) return true;
    const std::unique_ptr<Site, void (*)(Site*)> at_end(loop.site, ran_natively);
    natively();
    return false;
  }
};

template <class Functor, class Policy>
void for_body(const void* closure, const std::int64_t* indices, void*) {
  const auto& self = *static_cast<const Closure<Functor, Policy>*>(closure);
  self.iterator.call(self.holder, indices);
}

template <class Reference>
struct Accumulator {
  static Reference at(void* value) { return *static_cast<std::decay_t<Reference>*>(value); }
};

template <class T>
struct Accumulator<T*> {
  static T* at(void* value) { return static_cast<T*>(value); }
};

/// `Reducer` is in the form that FunctorAnalysis gives it, and `Holder` has `get_functor`.
template <class Holder, class Policy, class Reducer>
struct Reduction {
  using Value = std::remove_pointer_t<typename Reducer::pointer_type>;
  using At = Accumulator<typename Reducer::reference_type>;

  static void reduce_body(const void* closure, const std::int64_t* indices, void* value) {
    const auto& self = *static_cast<const Closure<Holder, Policy>*>(closure);
    typename Reducer::reference_type update = At::at(value);
    self.iterator.call(self.holder.get_functor(), indices, update);
  }

  static void scan_body(const void* closure, const std::int64_t* indices, void* value) {
    const auto& self = *static_cast<const Closure<Holder, Policy>*>(closure);
    typename Reducer::reference_type update = At::at(value);
    self.iterator.call(self.holder.get_functor(), indices, update, true);
  }

  /// `result` may be null. Gives the value to `finish` first, if Sennit has taken the loop.
  template <class Finish, class Natively>
  static void run(const Closure<Holder, Policy>& closure, const Policy& policy, Loop loop,
                  const Reducer& reducer, void* result, const Finish& finish,
                  const Natively& natively) {
    alignas(Value) alignas(std::max_align_t) std::array<unsigned char, 512> memory;
    auto* const value = reinterpret_cast<Value*>(memory.data());
    loop.value = value;
    loop.value_bytes = reducer.value_size();
    loop.wants_value = result || loop.pattern == Pattern::Reduce;
    if (!std::is_trivially_destructible<Value>::value || loop.value_bytes > sizeof memory) {
      loop.refusal = "its accumulator is too large, or has a destructor";
    } else {
      reducer.init(value);
    }
    if (!closure.offer(policy, loop, natively)) return;
    finish(value);
    if (result) std::memcpy(result, memory.data(), loop.value_bytes);
  }
};

}  // namespace plain
}  // namespace sennit

namespace Kokkos {
namespace Impl {

template <class Functor, class... Traits>
struct FunctorPolicyExecutionSpace<Functor, RangePolicy<Traits...>>
    : sennit::plain::Choose<typename RangePolicy<Traits...>::execution_space> {};

template <class Functor, class... Traits>
struct FunctorPolicyExecutionSpace<Functor, MDRangePolicy<Traits...>>
    : sennit::plain::Choose<typename MDRangePolicy<Traits...>::execution_space> {};

template <class Functor, class... Traits>
struct FunctorPolicyExecutionSpace<Functor, TeamPolicy<Traits...>>
    : sennit::plain::Choose<typename TeamPolicy<Traits...>::execution_space> {};

template <class Functor, class Policy, class Space>
class ParallelFor<Functor, Policy, sennit::plain::Taken<Space>> {
  using Own = ParallelFor<Functor, Policy, Space>;

 public:
  ParallelFor(const Functor& functor, const Policy& policy)
      : closure_{functor, {policy, functor}}, policy_(policy) {}

  void execute() const {
    sennit::plain::Loop loop;
    loop.site = sennit::plain::sennit_site_of(sennit::plain::for_body<Functor, Policy>);
    closure_.offer(policy_, loop, [&] { Own(closure_.holder, policy_).execute(); });
  }

  template <class P, class F>
  static int max_tile_size_product(const P& policy, const F& functor) {
    return Own::max_tile_size_product(policy, functor);
  }

 private:
  const sennit::plain::Closure<Functor, Policy> closure_;
  const Policy policy_;
};

}  // namespace Impl
}  // namespace Kokkos

#include "sennit/plain/kokkos_reductions.hpp"
