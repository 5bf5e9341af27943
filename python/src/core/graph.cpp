// Graphs, their launches, and the builder.
#include <chrono>

#include "bindings.hpp"

namespace sennit::python {
namespace {

using HeldBuilder = Held<GraphBuilder>;
using HeldLaunch = Held<PendingLaunch>;

/// A member function, called without the GIL.
template <class Result>
auto unlocked(Result (Graph::*method)() const) {
  return [method](const HeldGraph& self) { return working([&] { return (*self.*method)(); }); };
}

TuneReport tune(const HeldGraph& self, std::optional<double> budget, bool full, std::uint64_t seed,
                const std::string& log, bool progress,
                const std::optional<Procedure>& should_stop) {
  std::exception_ptr raised;
  const auto user_stops = [&] {
    const WithGil locked;
    try {
      return should_stop && nb::bool_((*should_stop)());
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      return true;
    }
  };
  TuneReport report = working([&](detail::Interruptible& signals) {
    return self->tune({budget, full ? Effort::Full : Effort::Quick, seed, log, progress,
                       [&] { return raised || signals.poll() || user_stops(); }});
  });
  if (raised) std::rethrow_exception(raised);
  return report;
}

void update(const HeldGraph& self,
            const std::vector<std::tuple<const HeldHandle*, const HeldHandle*, bool>>& of) {
  working([&, where = caller()] {
    std::vector<Replacement> views;
    views.reserve(of.size());
    for (const auto& [from, to, writable] : of)
      views.emplace_back(detail::Adopt{}, detail::Retarget{**from, **to, writable});
    self->update(views, where);
  });
}

template <bool Copies>
HeldGraph moved(const HeldGraph& self, const Handles& old, const Handles& fresh) {
  const std::vector<detail::Handle> from = handles_of(old), to = handles_of(fresh);
  return working([&] { return detail::move_graph(*self, from, to, Copies); });
}

bool wait_for(const HeldLaunch& self, double seconds) {
  return working([&] { return self->wait_for(std::chrono::duration<double>(seconds)); });
}

void bind_builder(nb::module_& m) {
  const nb::class_<Stream> stream(m, "Stream", "A line of calls, from GraphBuilder.split.");
  const nb::class_<Event> event(m, "Event", "A point on a stream, from GraphBuilder.record_event.");
  nb::class_<HeldBuilder>(m, "Builder")
      .def("__init__",
           [](HeldBuilder* self, bool fuse, bool pipeline, bool overlap) {
             new (self) HeldBuilder(std::in_place, CaptureOptions{fuse, pipeline, overlap});
           })
      .def("begin", [](HeldBuilder& self) { working([&, at = caller()] { self->begin(at); }); })
      .def("end",
           [](HeldBuilder& self) -> HeldGraph {
             return working([&, at = caller()] { return self->end(at); });
           })
      .def("is_building", [](const HeldBuilder& self) { return self->is_building(); })
      .def("close", [](HeldBuilder& self) { working([&] { self->close(); }); })
      .def("split", [](HeldBuilder& self, int count) { return self->split(count, caller()); })
      .def("join", [](HeldBuilder& self,
                      const std::vector<Stream>& streams) { self->join(streams, caller()); })
      .def("record_event", [](HeldBuilder& self) { return self->record_event(caller()); })
      .def("wait", [](HeldBuilder& self, const Event& on) { self->wait(on, caller()); })
      .def("begin_on",
           [](HeldBuilder& self, const Stream& on) {
             return detail::OnStream::begin(*self, on, caller());
           })
      .def_static("end_on", &detail::OnStream::end);
}

}  // namespace

void bind_graph(nb::module_& m) {
  nb::class_<HeldLaunch>(m, "Launch")
      .def("done", [](const HeldLaunch& self) { return working([&] { return self->done(); }); })
      .def("wait_for", &wait_for);

  nb::class_<HeldGraph>(m, "Graph")
      .def("launch", unlocked(&Graph::launch))
      .def("launch_async",
           [](const HeldGraph& self) -> HeldLaunch {
             return working([&] { return self->launch_async(); });
           })
      .def("prepare", unlocked(&Graph::prepare))
      .def("update", &update)
      .def("moved", &moved<true>)
      .def("move", &moved<false>)
      .def("tune", &tune, "budget"_a.none(), "full"_a, "seed"_a, "log"_a, "progress"_a,
           "should_stop"_a.none())
      .def("configure", [](const HeldGraph& self,
                           std::string_view to) { working([&] { self->configure(to); }); })
      .def("config", unlocked(&Graph::config))
      .def("stats", unlocked(&Graph::stats))
      .def("explain", unlocked(&Graph::explain))
      .def("nodes", unlocked(&Graph::nodes))
      .def("edges", unlocked(&Graph::edges))
      .def("dot", unlocked(&Graph::dot))
      .def("profile", unlocked(&Graph::profile))
      .def("ordered_loops",
           [](const HeldGraph& self, std::int64_t iterations) {
             return working([&] { return detail::ordered_loops_of(*self, iterations); });
           })
      .def("has_callbacks",
           [](const HeldGraph& self) { return detail::graph_has_callbacks(*self); })
      .def("may_fail",
           [](const HeldGraph& self) {
             return working([&] { return detail::graph_may_fail(*self); });
           })
      .def("is_empty", [](const HeldGraph& self) { return detail::graph_is_empty(*self); });

  m.def("capture", [](const Procedure& body, bool fuse, bool pipeline, bool overlap) -> HeldGraph {
    return working(
        [&, where = caller()] { return capture(calling(body), {fuse, pipeline, overlap}, where); });
  });
  m.def("capture_as_calls",
        [](const Procedure& body, bool fuse, bool pipeline, bool overlap) -> HeldGraph {
          return working([&, where = caller()] {
            return detail::capture_as_calls(calling(body), {fuse, pipeline, overlap}, where);
          });
        });
  bind_builder(m);
}

}  // namespace sennit::python
