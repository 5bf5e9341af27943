// Recording loops, whose bodies and reducers are Python functions of Refs.
#include "bindings.hpp"
#include "sennit/detail/foreign.hpp"
#include "sennit/error.hpp"
#include "sennit/native.hpp"

namespace sennit::python {
namespace {

using detail::Combine;
using detail::Handle;
using detail::Ref;
using Refs = std::vector<std::uint64_t>;
using OfRefs = Callable<nb::object(Refs)>;
using OfTwoRefs = Callable<nb::object(Refs, Refs)>;
using Parts = std::vector<std::tuple<Combine, int, detail::Pair>>;

Refs refs_at(const Ref* first, std::size_t count) {
  Refs refs(count);
  for (std::size_t k = 0; k < count; ++k) refs[k] = packed(first[k]);
  return refs;
}

/// Calls `record(reducers, body)` with their untyped forms.
template <class Record>
void with_untyped(std::size_t rank, const Parts& of, const OfTwoRefs& body, const OfRefs& init,
                  const OfTwoRefs& join, const Record& record) {
  std::vector<detail::Reduction> parts;
  for (const auto& [combine, type, pair] : of)
    parts.push_back({combine, static_cast<detail::Type>(type), pair});
  const std::size_t count = parts.size();
  if (count > detail::max_reductions)
    throw Error("a loop reduces at most 64 values; for more, use atomics or a nested reduction");
  const auto call_init = [&](const Ref* into) {
    const WithGil locked;
    init(refs_at(into, count));
  };
  const auto call_join = [&](const Ref* into, const Ref* from) {
    const WithGil locked;
    join(refs_at(into, count), refs_at(from, count));
  };
  record(detail::Reducers{parts, call_init, call_join},
         [&](const Ref* indices, const Ref* accumulators) {
           const WithGil locked;
           body(refs_at(indices, rank), refs_at(accumulators, count));
         });
}

/// Each bound is an int; or, in the first dimension, a Handle.
detail::Iterations iterations_of(const Objects& lo, const Objects& hi) {
  detail::Iterations range;
  range.box.rank = static_cast<int>(nb::len(lo));
  if (range.box.rank > detail::max_rank) throw Error("a range has at most 8 dimensions");
  const auto read = [](nb::handle bound, int d, std::int64_t& number, const Handle*& stored) {
    if (nb::try_cast(bound, number, false)) return;
    if (PyLong_Check(bound.ptr())) throw Error("a bound of the range is too large for 64 bits");
    if (d > 0) detail::throw_stored_bound("any dimension of a range but the first");
    stored = &*nb::cast<const HeldHandle&>(bound);
  };
  for (int d = 0; d < range.box.rank; ++d) {
    read(lo[d], d, range.box.lo[d], range.begin);
    read(hi[d], d, range.box.hi[d], range.end);
  }
  return range;
}

std::vector<HeldHandle> record_loop(std::string_view name, const Objects& lo, const Objects& hi,
                                    const Parts& parts, const OfTwoRefs& body, const OfRefs& init,
                                    const OfTwoRefs& join, bool scans, bool is_independent) {
  const detail::Label label = label_here(name);
  detail::Iterations range = iterations_of(lo, hi);
  range.is_independent = is_independent;
  std::vector<Handle> results(parts.size());
  with_untyped(range.box.rank, parts, body, init, join,
               [&](const detail::Reducers& reducers, detail::LoopBody traced) {
                 const auto record = scans ? detail::record_scan : detail::record_loop;
                 working([&] { record(label, range, reducers, traced, results.data()); });
               });
  return {results.begin(), results.end()};
}

Refs trace_inner(nb::handle lo, nb::handle hi, const Parts& parts, const OfTwoRefs& body,
                 const OfRefs& init, const OfTwoRefs& join) {
  std::vector<Ref> results(parts.size());
  with_untyped(
      1, parts, body, init, join, [&](const detail::Reducers& reducers, detail::LoopBody traced) {
        detail::trace_inner(operand_of(lo), operand_of(hi), reducers, traced, results.data());
      });
  return refs_at(results.data(), results.size());
}

/// A handle, whether it is writable, and whether `reach` spares it.
using Declarations = std::vector<std::tuple<const HeldHandle*, bool, bool>>;

detail::Uses uses_of(const Declarations& declared) {
  detail::Uses uses;
  for (const auto& [handle, writable, anywhere] : declared)
    uses.list.emplace_back(detail::Adopt{}, **handle, writable).anywhere = anywhere;
  return uses;
}

using OfTile = Callable<nb::object(std::vector<std::int64_t>, std::vector<std::int64_t>)>;

/// `arguments(tile)` gives a tuple of what to call it with.
template <class Arguments>
detail::Closure closure_of(nb::handle function, Arguments arguments) {
  return detail::Closure(std::in_place,
                         [kept = shared(function), arguments](const detail::Box& tile) {
                           if (!Py_IsInitialized())
                             throw Error("a Python function cannot run after Python has ended");
                           const WithGil locked;
                           try {
                             nb::handle(kept.get())(*arguments(tile));
                           } catch (const nb::python_error& error) {
                             throw Raised(error);
                           }
                         });
}

nb::tuple corners_of(const detail::Box& tile) {
  return nb::make_tuple(std::vector(tile.lo.begin(), tile.lo.begin() + tile.rank),
                        std::vector(tile.hi.begin(), tile.hi.begin() + tile.rank));
}

/// A host step that holds none of its memory, which so may be temporary, or be moved. `function`
/// gets the address of the result, all of which it writes, and then those of the operands.
void record_on_addresses(std::string_view name, const HeldHandle& result, const Handles& operands,
                         const Callable<nb::object(Refs)>& function) {
  const detail::Label label = label_here(name);
  detail::Uses reads, writes;
  for (const detail::Handle& each : handles_of(operands))
    reads.list.emplace_back(detail::Adopt{}, each, false);
  writes.list.emplace_back(detail::Adopt{}, *result, true).overwrites = true;
  const detail::Closure closure = closure_of(function, [](const detail::Box& /*tile*/) {
    Refs addresses;
    for (const std::byte* each : detail::declared_addresses())
      addresses.push_back(std::bit_cast<std::uintptr_t>(each));
    return nb::make_tuple(addresses);
  });
  working([&] { detail::record_host(label, reads, writes, closure); });
}

void record_host(std::string_view name, const Declarations& reads, const Declarations& writes,
                 const OfTile& function) {
  const detail::Label label = label_here(name);
  const detail::Closure closure = closure_of(function, corners_of);
  working([&] { detail::record_host(label, uses_of(reads), uses_of(writes), closure); });
}

void record_native(std::string_view name, const Objects& lo, const Objects& hi,
                   const Declarations& reads, const Declarations& writes, const OfTile& function,
                   std::int64_t reach, bool programmatic) {
  const detail::Label label = label_here(name);
  const detail::Iterations range = iterations_of(lo, hi);
  if (range.begin || range.end) detail::throw_stored_bound("a native kernel");
  const detail::Closure closure = closure_of(function, corners_of);
  working([&] {
    detail::record_native(label, range.box, uses_of(reads), uses_of(writes), closure, reach,
                          programmatic);
  });
}

}  // namespace

void bind_loops(nb::module_& m) {
  nb::enum_<Combine>(m, "Combine")
      .value("Sum", Combine::Sum)
      .value("Prod", Combine::Prod)
      .value("Min", Combine::Min)
      .value("Max", Combine::Max)
      .value("And", Combine::And)
      .value("Or", Combine::Or)
      .value("Xor", Combine::Xor)
      .value("Custom", Combine::Custom);
  nb::enum_<detail::Pair>(m, "Pair")
      .value("Neither", detail::Pair::None)
      .value("MinLoc", detail::Pair::MinLoc)
      .value("MaxLoc", detail::Pair::MaxLoc)
      .value("ComplexProd", detail::Pair::ComplexProd);
  m.def("record_loop", &record_loop);
  m.def("trace_without_contraction", &detail::trace_without_contraction);
  m.def("trace_keeping_order", &detail::trace_keeping_order);
  m.def("trace_inner", &trace_inner);
  m.def("record_host", &record_host);
  m.def("record_native", &record_native);
  m.def("record_on_addresses", &record_on_addresses);
  m.def(
      "launch_dependents", [] { working(launch_dependents); },
      "In a native kernel: lets its programmatic dependent start. This publishes no data.");
  m.def(
      "wait_for_dependencies", [] { working(wait_for_dependencies); },
      "In a native kernel: returns when the kernels before it have ended.");
}

}  // namespace sennit::python
