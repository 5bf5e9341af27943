// The parts of `sennit._core`: the library's untyped entry points, for the package's Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "caller.hpp"
#include "handle.hpp"
#include "sennit/graph.hpp"

namespace sennit::python {

using namespace nb::literals;

using HeldGraph = Held<Graph>;
template <class Signature>
using Callable = nb::typed<nb::callable, Signature>;
using Procedure = Callable<nb::object()>;
using Objects = nb::typed<nb::sequence, nb::any>;
using Handles = nb::typed<nb::sequence, HeldHandle>;

inline detail::Label label_here(std::string_view text) {
  const detail::Location where = caller();
  return {text, where.file, where.line};
}

/// Calls `use` with a zero of that type.
template <class Use>
auto with_type(detail::Type type, const Use& use) {
  using detail::Type;
  switch (type) {
    case Type::Bool: return use(bool{});
    case Type::I8: return use(std::int8_t{});
    case Type::I16: return use(std::int16_t{});
    case Type::I32: return use(std::int32_t{});
    case Type::I64: return use(std::int64_t{});
    case Type::U8: return use(std::uint8_t{});
    case Type::U16: return use(std::uint16_t{});
    case Type::U32: return use(std::uint32_t{});
    case Type::U64: return use(std::uint64_t{});
    case Type::F32: return use(float{});
    case Type::F16: return use(Float16{});
    case Type::BF16: return use(BFloat16{});
    default: return use(double{});
  }
}

nb::object number_at(const void* address, detail::Type type);
/// False if the type does not hold the number.
inline bool read_bits(nb::handle number, detail::Type type, std::uint64_t& bits) {
  return with_type(type, [&]<class T>(T value) {
    std::conditional_t<detail::Half<T>, double, T> given{};
    if (!nb::try_cast(number, given)) return false;
    value = given;
    std::memcpy(&bits, &value, sizeof value);
    return true;
  });
}

void bind_handle(nb::module_& m);
void bind_devices(nb::module_& m);
void bind_tracer(nb::module_& m);
void bind_loops(nb::module_& m);
void bind_calls(nb::module_& m);
void bind_reports(nb::module_& m);
void bind_graph(nb::module_& m);
void bind_ndarray(nb::module_& m);
void bind_guards(nb::module_& m);
void bind_steps(nb::module_& m);
void bind_places(nb::module_& m);
void bind_replayer(nb::module_& m);
void bind_scalar(nb::module_& m);
void bind_loop_template(nb::module_& m);

}  // namespace sennit::python
