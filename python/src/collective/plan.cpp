// Plans: from files or the catalogue, and what can be asked of one.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>

#include <memory>

#include "bindings.hpp"

namespace sennit::python {
namespace {

using Row = nb::ndarray<nb::numpy, double, nb::ndim<1>>;

Plan loaded(const std::filesystem::path& path) {
  return without_gil([&] { return Plan::load(path); });
}

Plan parsed(std::string_view text) {
  return without_gil([&] { return Plan::parse(text); });
}

std::vector<double> elements_of(nb::handle input) {
  using In = nb::ndarray<const double, nb::c_contig>;
  const nb::object require = nb::module_::import_("numpy").attr("require");
  const auto array = nb::cast<In>(require(input, "float64", "CA"));
  if (array.ndim() != 1) throw nb::value_error("each rank's input must have one dimension");
  return {array.data(), array.data() + array.size()};
}

Row row_of(std::vector<double> elements) {
  using Owned = std::vector<double>;
  auto owned = std::make_unique<Owned>(std::move(elements));
  const nb::capsule owner(owned.get(), [](void* p) noexcept { delete static_cast<Owned*>(p); });
  Owned& kept = *owned.release();
  return {kept.data(), {kept.size()}, owner};
}

std::vector<Row> outputs_of(const Plan& plan, const nb::typed<nb::iterable, nb::handle>& inputs,
                            std::optional<std::uint64_t> seed) {
  std::vector<std::vector<double>> copies;
  for (const nb::handle input : inputs) copies.push_back(elements_of(input));
  std::vector<Row> rows;
  for (auto& output : without_gil([&] { return plan.run(copies, seed); }))
    rows.push_back(row_of(std::move(output)));
  return rows;
}

void bind_link(nb::module_& m) {
  nb::class_<Link>(m, "Link", "The traffic in one direction. The end at a switch is None.")
      .def_prop_ro(
          "source", [](const Link& link) { return unless_negative(link.from); },
          "The sending rank, or None for a switch.")
      .def_prop_ro(
          "target", [](const Link& link) { return unless_negative(link.to); },
          "The receiving rank, or None for a switch.")
      .def_prop_ro(
          "via", [](const Link& link) { return name_of(link.via); },
          "'memory', 'port' or 'switch'.")
      .def_ro("bytes", &Link::bytes, "How much travels on this link in one run.")
      .def("__repr__", [](const Link& link) {
        return nb::str("<Link {} -> {} via {}: {} bytes>")
            .format(unless_negative(link.from), unless_negative(link.to), name_of(link.via),
                    link.bytes);
      });
}

void bind_algorithms(nb::module_& m) {
  nb::class_<Algorithm>(m, "Algorithm", "A built-in algorithm, for build().")
      .def_ro("name", &Algorithm::name, "The name to give to build().")
      .def_prop_ro(
          "collective", [](const Algorithm& a) { return name_of(a.collective); },
          "What it computes, such as 'allreduce'.")
      .def_ro("summary", &Algorithm::summary, "How it works, in a line.")
      .def("__repr__", [](const Algorithm& a) {
        return nb::str("<Algorithm {!r}: {}>").format(a.name, a.summary);
      });
  m.def("algorithms", &algorithms, "The built-in algorithms.");
  m.def(
      "build",
      [](std::string_view algorithm, int ranks, int instances, int root,
         std::optional<int> ranks_per_node) {
        const AlgorithmOptions options{instances, root, ranks_per_node.value_or(0)};
        return without_gil([&] { return build(algorithm, ranks, options); });
      },
      "algorithm"_a, "ranks"_a, nb::kw_only(), "instances"_a = 1, "root"_a = 0,
      "ranks_per_node"_a = nb::none(),
      "Compiles a built-in algorithm.\n\n"
      "root is for 'broadcast'. ranks_per_node is for 'allreduce_two_level', and is by default "
      "about the square root of the ranks.");
}

void bind_plan_class(nb::module_& m) {
  const auto text_of = [](auto method) {
    return [method](const Plan& p) { return readable(without_gil([&] { return (p.*method)(); })); };
  };
  nb::class_<Plan>(m, "Plan",
                   "A collective algorithm for a fixed number of ranks, and any element type and "
                   "count. It is immutable.")
      .def_static("load", &loaded, "path"_a,
                  "Reads MSCCL++ JSON or MSCCL XML, which may be gzipped. A wrong plan loads; see "
                  "verify(). A file that is unreadable or malformed raises sennit.Error.")
      .def_static("parse", &parsed, "text"_a, "As load(), from a file's contents.")
      .def_static(
          "parse", [](const nb::bytes& text) { return parsed({text.c_str(), text.size()}); },
          "text"_a)
      .def_prop_ro(
          "name", [](const Plan& p) { return readable(p.name()); },
          "The name that its program or file gave it.")
      .def_prop_ro(
          "collective", [](const Plan& p) { return name_of(p.collective()); },
          "Such as 'allreduce'. Any name that Sennit does not know is 'custom'.")
      .def_prop_ro("ranks", &Plan::ranks, "The number of ranks that it is for.")
      .def_prop_ro("in_place", &Plan::in_place, "Whether its input and output share memory.")
      .def_prop_ro("reduction", &Plan::reduction,
                   "What run() combines with: 'sum', unless the plan's file says 'min' or 'max'.")
      .def("blocks", &Plan::blocks, "rank"_a, "How many thread blocks a rank has.")
      .def("instructions", &Plan::instructions, "rank"_a, "block"_a,
           "The names of a thread block's instructions, as in today's MSCCL++ JSON.")
      .def(
          "verify", [](const Plan& p) { return without_gil([&] { return p.verify(); }); },
          "Judges it under every interleaving. It raises only if the plan is too large to judge.")
      .def(
          "to_json",
          [](const Plan& p, bool ignore_limits) {
            const Limits limits = ignore_limits ? Limits::Ignore : Limits::Keep;
            return readable(without_gil([&] { return p.to_json(limits); }));
          },
          nb::kw_only(), "ignore_limits"_a = false,
          "Today's MSCCL++ JSON, recast to fit its executor.\n\n"
          "It raises if the plan is wrong, or cannot be made to fit. With ignore_limits it is "
          "written as it is, which only Sennit may be able to run.")
      .def("steps", text_of(&Plan::steps), "Every block's instructions, a line each.")
      .def("dot", text_of(&Plan::dot),
           "A Graphviz picture of the instructions, and of which waits for which.")
      .def("links", &Plan::links, "input_bytes"_a,
           "The traffic between ranks, where each has that much input.")
      .def("input_size", &Plan::input_size, "count"_a,
           "The length of a rank's input, where count is the elements that it holds for each "
           "rank, or else in all. For a custom plan, that is rounded up to its chunks.")
      .def("run", &outputs_of, "inputs"_a, nb::kw_only(), "seed"_a = nb::none(),
           "Runs every rank in this process, on a row of numbers each, in float64.\n\n"
           "It returns their outputs, with NaN where nothing was written, and raises if the plan "
           "is wrong. A seed picks one interleaving, on this thread.")
      .def("__repr__", [](const Plan& p) {
        return nb::str("<Plan {!r}: {} on {} ranks{}>")
            .format(readable(p.name()), name_of(p.collective()), p.ranks(),
                    p.in_place() ? ", in place" : "");
      });
}

}  // namespace

void bind_plan(nb::module_& m) {
  bind_link(m);
  bind_plan_class(m);
  bind_algorithms(m);
}

}  // namespace sennit::python
