// `sennit._cuda`: sennit/cuda.hpp, with the driver's handles as ints, for the package's Python.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "caller.hpp"
#include "handle.hpp"
#include "sennit/cuda.hpp"

namespace sennit::python {
namespace {

using HeldKernel = Held<cuda::Kernel>;
using HeldScope = Held<std::optional<cuda::StreamScope>>;
using Sizes = std::array<std::int64_t, 3>;
/// A handle, and whether it is written.
using Pointed = std::pair<const HeldHandle*, bool>;
using Handles = nb::typed<nb::sequence, HeldHandle>;

cuda::Argument argument_of(const std::variant<nb::bytes, Pointed>& given) {
  if (const auto* view = std::get_if<Pointed>(&given))
    return {{detail::Adopt{}, **view->first, view->second}, view->second};
  const auto& value = std::get<nb::bytes>(given);
  cuda::Argument argument = char{};
  argument.bytes.assign(value.c_str(), value.c_str() + value.size());
  return argument;
}

void launch(std::string_view name, const HeldKernel& kernel, const Sizes& grid, const Sizes& block,
            std::int64_t shared_bytes, bool programmatic,
            const std::vector<std::variant<nb::bytes, Pointed>>& given) {
  const cuda::LaunchConfig config{
      {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, shared_bytes, programmatic};
  std::vector<cuda::Argument> arguments;
  arguments.reserve(given.size());
  for (const auto& each : given) arguments.push_back(argument_of(each));
  working([&, where = caller()] {
    cuda::launch({name, where.file, where.line}, *kernel, config, arguments);
  });
}

detail::Uses uses_of(const Handles& handles, bool writes) {
  detail::Uses uses;
  for (const detail::Handle& handle : handles_of(handles))
    uses.list.emplace_back(detail::Adopt{}, handle, writes);
  return uses;
}

void on_stream(std::string_view name, const Handles& read, const Handles& written,
               const nb::typed<nb::callable, nb::object(std::uintptr_t)>& function) {
  const detail::Uses reads = uses_of(read, false), writes = uses_of(written, true);
  const auto enqueue = [kept = shared(function)](CUstream_st* stream) {
    const WithGil locked;
    try {
      nb::handle(kept.get())(std::bit_cast<std::uintptr_t>(stream));
    } catch (const nb::python_error& error) {
      throw Raised(error);
    }
  };
  working([&, where = caller()] {
    cuda::on_stream({name, where.file, where.line}, reads, writes, enqueue);
  });
}

void bind_kernels(nb::module_& m) {
  nb::class_<HeldKernel>(m, "Function")
      .def_static("compile",
                  [](std::string_view source, std::string_view name,
                     const std::vector<std::string>& options) -> HeldKernel {
                    return working([&] { return cuda::Kernel(source, name, options); });
                  })
      .def_static(
          "wrap",
          [](std::uintptr_t function, nb::handle owner) -> HeldKernel {
            return cuda::Kernel(std::bit_cast<CUfunc_st*>(function), shared(owner));
          },
          nb::arg("function"), nb::arg("owner").none());
  m.def("launch", &launch);
}

void bind_streams(nb::module_& m) {
  m.def("on_stream", &on_stream);
  m.def("address", [](const HeldHandle& view) {
    return std::bit_cast<std::uintptr_t>(detail::device_address(*view));
  });
  nb::class_<HeldScope>(m, "Scope")
      .def("__init__", [](HeldScope* self) { new (self) HeldScope(std::in_place); })
      .def("begin",
           [](HeldScope& self, std::uintptr_t stream) {
             working([&] { self->emplace(std::bit_cast<CUstream_st*>(stream)); });
           })
      .def("end", [](HeldScope& self) { working([&] { self->reset(); }); });
}

void bind_inspection(nb::module_& m) {
  m.def("source_of",
        [](const Held<Graph>& graph) { return working([&] { return cuda::source_of(*graph); }); });
  m.def("graphs_of", [](const Held<Graph>& graph) {
    std::vector<std::uintptr_t> handles;
    for (CUgraph_st* each : working([&] { return cuda::graphs_of(*graph); }))
      handles.push_back(std::bit_cast<std::uintptr_t>(each));
    return handles;
  });
}

}  // namespace
}  // namespace sennit::python

NB_MODULE(_cuda, m) {
  using namespace sennit::python;
  bind_kernels(m);
  bind_streams(m);
  bind_inspection(m);
}
