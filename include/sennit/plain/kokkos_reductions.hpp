// Reductions and scans. Their classes in Kokkos changed in versions 3.7 and 4.1.
#pragma once

namespace sennit {
namespace plain {

template <class Functor>
struct HeldFunctor {
  Functor functor;
  const Functor& get_functor() const { return functor; }
};

#if KOKKOS_VERSION < 30700
/// What FunctorAnalysis::Reducer is in later versions.
template <class Pattern, class Policy, class Functor, class Source, class Tag>
struct OldReducer {
  using Analysis = Kokkos::Impl::FunctorAnalysis<Pattern, Policy, Functor>;
  using pointer_type = typename Analysis::pointer_type;
  using reference_type = typename Analysis::reference_type;

  std::size_t value_size() const { return Analysis::value_size(source); }
  void init(pointer_type value) const {
    Kokkos::Impl::FunctorValueInit<Source, Tag>::init(source, value);
  }
  void final(pointer_type value) const {
    Kokkos::Impl::FunctorFinal<Source, Tag>::final(source, value);
  }

  const Source& source;
};

/// `Source` is the reducer that was passed, or else the functor.
template <class Pattern, class Policy, class Functor, class Source>
auto reducer_of(const Source& source) {
  using Tag =
      std::conditional_t<std::is_same<Source, Functor>::value, typename Policy::work_tag, void>;
  return OldReducer<Pattern, Policy, Functor, Source, Tag>{source};
}
#elif KOKKOS_VERSION < 40100
template <class Pattern, class Policy, class Functor, class Source>
auto reducer_of(const Source& source) {
  return typename Kokkos::Impl::FunctorAnalysis<Pattern, Policy, Source>::Reducer(&source);
}
#endif

template <class Functor, class Policy, class Value>
class Scan {
  using Pattern = Kokkos::Impl::FunctorPatternInterface::SCAN;

 protected:
  Scan(const Functor& functor, const Policy& policy)
      : closure_{{functor}, {policy, functor}}, policy_(policy) {}

  /// `natively` takes the functor and the policy.
  template <class Natively>
  void run(void* total, const Natively& natively) const {
    const Functor& functor = closure_.holder.functor;
#if KOKKOS_VERSION < 40100
    const auto reducer = reducer_of<Pattern, Policy, Functor>(functor);
#else
    const typename Kokkos::Impl::FunctorAnalysis<Pattern, Policy, Functor, Value>::Reducer reducer(
        functor);
#endif
    using Runner = Reduction<HeldFunctor<Functor>, Policy, std::decay_t<decltype(reducer)>>;
    Loop loop;
    loop.site = sennit_site_of(Runner::scan_body);
    loop.pattern = plain::Pattern::Scan;
    if (total && !std::is_same<Value, typename Runner::Value>::value)
      loop.refusal = "its total has another type than its accumulator";
    Runner::run(
        closure_, policy_, loop, reducer, total, [](auto*) {}, [&] { natively(functor, policy_); });
  }

 private:
  const Closure<HeldFunctor<Functor>, Policy> closure_;
  const Policy policy_;
};

template <class T>
using Unmanaged = Kokkos::View<T, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;

}  // namespace plain
}  // namespace sennit

namespace Kokkos {
namespace Impl {

#if KOKKOS_VERSION >= 40100
template <class Both, class Policy, class Space>
class ParallelReduce<Both, Policy, sennit::plain::Taken<Space>> {
  using Own = ParallelReduce<Both, Policy, Space>;
  using Reducer = typename Both::reducer_type;
  using Runner = sennit::plain::Reduction<Both, Policy, Reducer>;
  using Value = typename Runner::Value;

 public:
  template <class Result>
  ParallelReduce(const Both& both, const Policy& policy, const Result& result)
      : closure_{both, {policy, both.get_functor()}}, policy_(policy), result_(result.data()) {
    static_assert(MemorySpaceAccess<typename Result::memory_space, HostSpace>::accessible,
                  "the result of a reduction on the host must be accessible from HostSpace");
  }

  void execute() const {
    const Reducer& reducer = closure_.holder.get_reducer();
    sennit::plain::Loop loop;
    loop.site = sennit::plain::sennit_site_of(Runner::reduce_body);
    loop.pattern = sennit::plain::Pattern::Reduce;
    Runner::run(
        closure_, policy_, loop, reducer, result_, [&](Value* value) { reducer.final(value); },
        [&] { Own(closure_.holder, policy_, sennit::plain::Unmanaged<Value>(result_)).execute(); });
  }

  template <class P, class F>
  static int max_tile_size_product(const P& policy, const F& functor) {
    return Own::max_tile_size_product(policy, functor);
  }

 private:
  const sennit::plain::Closure<Both, Policy> closure_;
  const Policy policy_;
  Value* const result_;
};
#else
template <class Functor, class Policy, class Passed, class Space>
class ParallelReduce<Functor, Policy, Passed, sennit::plain::Taken<Space>> {
  using Own = ParallelReduce<Functor, Policy, Passed, Space>;
  using Holder = sennit::plain::HeldFunctor<Functor>;
  using HasReducer = std::integral_constant<bool, !std::is_same<Passed, InvalidType>::value>;

 public:
  template <class Result, class = std::enable_if_t<is_view<Result>::value>>
  ParallelReduce(const Functor& functor, const Policy& policy, const Result& result)
      : closure_{{functor}, {policy, functor}},
        policy_(policy),
        passed_(),
        result_(result.data()) {}
  ParallelReduce(const Functor& functor, const Policy& policy, const Passed& reducer)
      : closure_{{functor}, {policy, functor}},
        policy_(policy),
        passed_(reducer),
        result_(reducer.view().data()) {}

  void execute() const {
    const auto reducer =
        sennit::plain::reducer_of<FunctorPatternInterface::REDUCE, Policy, Functor>(
            source(HasReducer()));
    using Runner = sennit::plain::Reduction<Holder, Policy, std::decay_t<decltype(reducer)>>;
    using Value = typename Runner::Value;
    sennit::plain::Loop loop;
    loop.site = sennit::plain::sennit_site_of(Runner::reduce_body);
    loop.pattern = sennit::plain::Pattern::Reduce;
    Runner::run(
        closure_, policy_, loop, reducer, result_, [&](Value* value) { reducer.final(value); },
        [&] { Own(closure_.holder.functor, policy_, result<Value>(HasReducer())).execute(); });
  }

  template <class P, class F>
  static int max_tile_size_product(const P& policy, const F& functor) {
    return Own::max_tile_size_product(policy, functor);
  }

 private:
  const Passed& source(std::true_type) const { return passed_; }
  const Functor& source(std::false_type) const { return closure_.holder.functor; }
  template <class Value>
  const Passed& result(std::true_type) const {
    return passed_;
  }
  template <class Value>
  sennit::plain::Unmanaged<Value> result(std::false_type) const {
    return sennit::plain::Unmanaged<Value>(static_cast<Value*>(result_));
  }

  const sennit::plain::Closure<Holder, Policy> closure_;
  const Policy policy_;
  const Passed passed_;
  void* const result_;
};
#endif

template <class Functor, class Policy, class Space>
class ParallelScan<Functor, Policy, sennit::plain::Taken<Space>>
    : sennit::plain::Scan<Functor, Policy, void> {
 public:
  ParallelScan(const Functor& functor, const Policy& policy)
      : sennit::plain::Scan<Functor, Policy, void>(functor, policy) {}

  void execute() const {
    this->run(nullptr, [](const Functor& functor, const Policy& policy) {
      ParallelScan<Functor, Policy, Space>(functor, policy).execute();
    });
  }
};

template <class Functor, class Policy, class Total, class Space>
class ParallelScanWithTotal<Functor, Policy, Total, sennit::plain::Taken<Space>>
    : sennit::plain::Scan<Functor, Policy, Total> {
  using Base = sennit::plain::Scan<Functor, Policy, Total>;

 public:
#if KOKKOS_VERSION < 40000
  ParallelScanWithTotal(const Functor& functor, const Policy& policy, Total& total)
      : Base(functor, policy), total_(&total) {}
#else
  template <class Result>
  ParallelScanWithTotal(const Functor& functor, const Policy& policy, const Result& total)
      : Base(functor, policy), total_(total.data()) {}
#endif

  void execute() const {
    this->run(total_, [&](const Functor& functor, const Policy& policy) {
#if KOKKOS_VERSION < 40000
      Total& total = *total_;
#else
      const sennit::plain::Unmanaged<Total> total(total_);
#endif
      ParallelScanWithTotal<Functor, Policy, Total, Space>(functor, policy, total).execute();
    });
  }

 private:
  Total* const total_;
};

}  // namespace Impl
}  // namespace Kokkos
