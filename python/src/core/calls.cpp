// Recording all that is not a loop: arithmetic on Scalars, copies, and control flow.
#include "bindings.hpp"

namespace sennit::python {
namespace {

using detail::List;
using detail::Operand;
using detail::Type;

void bind_scalars(nb::module_& m) {
  m.def("record_apply", [](detail::Op op, int type, const Objects& of) -> HeldHandle {
    const std::vector<Operand> operands = operands_of(nb::tuple(of));
    return working(
        [&] { return detail::record_apply(op, static_cast<Type>(type), List<Operand>(operands)); });
  });
  m.def("record_variable", [](std::string_view name, int type, nb::handle value) -> HeldHandle {
    const detail::Label label = label_here(name);
    const Operand initial = operand_of(value);
    return working(
        [&] { return detail::record_variable(label, static_cast<Type>(type), initial); });
  });
  m.def("record_set", [](const HeldHandle& variable, nb::handle value) {
    const Operand stored = operand_of(value);
    working([&] { detail::record_set(*variable, stored); });
  });
}

void bind_moves(nb::module_& m) {
  m.def("record_copy", [](const HeldHandle& to, const HeldHandle& from) {
    working([&, where = caller()] { detail::record_copy(*to, *from, where); });
  });
  m.def("record_fill", [](const HeldHandle& view, const Objects& of) {
    const std::vector<Operand> parts = operands_of(nb::tuple(of));
    working([&, where = caller()] { detail::record_fill(*view, List<Operand>(parts), where); });
  });
  m.def("record_sort", [](const HeldHandle& keys, const Handles& of) {
    const std::vector<detail::Handle> values = handles_of(of);
    working(
        [&, where = caller()] { detail::record_sort(*keys, List<detail::Handle>(values), where); });
  });
  m.def("record_rotate", [](const Handles& of) {
    const std::vector<detail::Handle> views = handles_of(of);
    working([&, where = caller()] { detail::record_rotate(views, where); });
  });
}

/// The calls in a `with` block, and what they are to become.
struct Body {
  explicit Body(std::string_view name) : call(lasting(name)), where(caller()) {
    working([&] { open->emplace(call, where); });
  }

  template <class Use>
  void end(const Use& use) {
    if (!*open) throw nb::value_error("this body has ended");
    working([&] {
      try {
        (*open)->end(use);
      } catch (...) {
        open->reset();
        throw;
      }
      open->reset();
    });
  }

  const char* call;
  detail::Location where;
  Held<std::optional<detail::OpenBody>> open{std::in_place};
};

using Calls = detail::FunctionRef<void()>;

HeldHandle end_while(Body& body, const HeldHandle& running, std::optional<std::int64_t> most) {
  const detail::Bound limit(most.value_or(0));
  std::optional<detail::Handle> passes;
  body.end([&](Calls calls) {
    passes.emplace(
        detail::record_repeat_while(*running, most ? &limit : nullptr, {calls}, body.where));
  });
  return passes.value_or(detail::Handle());
}

void record_switch(std::string_view call, const HeldHandle& choice,
                   const std::vector<std::pair<std::int64_t, Procedure>>& of) {
  std::vector<decltype(calling({}))> bodies;
  bodies.reserve(of.size());
  std::vector<std::pair<std::int64_t, detail::ControlBody>> cases;
  cases.reserve(of.size());
  for (const auto& [value, body] : of)
    cases.emplace_back(value, detail::ControlBody{bodies.emplace_back(calling(body))});
  working([&, name = lasting(call), where = caller()] {
    detail::record_switch(name, *choice, List<std::pair<std::int64_t, detail::ControlBody>>(cases),
                          where);
  });
}

void bind_bodies(nb::module_& m) {
  nb::class_<Body>(m, "Body")
      .def(nb::init<std::string_view>())
      .def("discard", [](Body& self) { working([&] { self.open->reset(); }); })
      .def("end_in_line", [](Body& self) { self.end([](Calls calls) { calls(); }); })
      .def("end_repeat",
           [](Body& self, std::int64_t count) {
             self.end(
                 [&](Calls calls) { detail::record_repeat_captured(count, calls, self.where); });
           })
      .def("end_while", &end_while, "running"_a, "limit"_a.none())
      .def("end_if", [](Body& self, const HeldHandle& flag) {
        self.end([&](Calls calls) { detail::record_run_if(*flag, {calls}, self.where); });
      });
  m.def("record_repeat", [](std::int64_t count, const Procedure& body) {
    working([&, where = caller()] { detail::record_repeat(count, calling(body), where); });
  });
  m.def("record_switch", &record_switch);
  m.def("is_recording_body", &detail::is_recording_body);
  m.def("explains_at_exit", &detail::explains_at_exit);
  m.def("is_in_callback", &detail::in_callback);
  m.def("set_line", [](std::string_view file, int line) {
    detail::line_being_walked() = detail::Location(file.empty() ? nullptr : lasting(file), line);
  });
  m.def("begin_deferred", [] { working(detail::begin_deferred); });
  m.def("end_deferred", [](bool throws) { working([&] { detail::end_deferred(throws); }); });
  m.def(
      "fence", [] { working([where = caller()] { fence(where); }); },
      "Runs every thread's pending work, and waits for it and for every launch in flight.");
}

}  // namespace

void bind_calls(nb::module_& m) {
  bind_scalars(m);
  bind_moves(m);
  bind_bodies(m);
}

}  // namespace sennit::python
