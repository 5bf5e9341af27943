// What the verifier says of a plan.
#include "bindings.hpp"

namespace sennit::python {

void bind_report(nb::module_& m) {
  nb::class_<Finding>(m, "Finding", "An error or a warning of the verifier's.")
      .def_prop_ro(
          "kind", [](const Finding& f) { return name_of(f.kind); },
          "Such as 'race' or 'wrong-value'. Later releases may add kinds.")
      .def_prop_ro(
          "message", [](const Finding& f) { return readable(f.message); },
          "What was found, and where.")
      .def("__repr__", [](const Finding& f) {
        return nb::str("<Finding {}: {}>").format(name_of(f.kind), readable(f.message));
      });

  nb::class_<Report>(m, "Report",
                     "What the verifier says of a plan. It is true if the plan is right, and "
                     "str() gives every finding, errors first.")
      .def_ro("errors", &Report::errors, "The first few of each kind.")
      .def_ro("warnings", &Report::warnings, "The first few of each kind.")
      .def_prop_ro("right", &Report::right, "Whether there are no errors.")
      .def_prop_ro("verdict", &Report::verdict,
                   "The first that applies of 'wrong', 'suspect', 'hazard', 'over-limit', "
                   "'stale', 'unchecked' and 'ok'.")
      .def_ro("fixed_tree", &Report::fixed_tree,
              "Every sum adds ranks 0 and 1, 2 and 3, and so on, and then those sums likewise.")
      .def_prop_ro(
          "root", [](const Report& r) { return unless_negative(r.root); },
          "Of a broadcast, reduce, gather or scatter; otherwise None.")
      .def_ro("senders", &Report::senders, "Of a send-receive: whom each rank hears from.")
      .def(
          "has",
          [](const Report& r, std::string_view kind) {
            return r.has(named("kind", kind, Finding::Kind::LargeMessages));
          },
          "kind"_a, "Whether an error or a warning is of that kind.")
      .def("__bool__", &Report::right)
      .def("__str__", [](const Report& r) { return readable(r.text()); })
      .def("__repr__", [](const Report& r) {
        return nb::str("<Report {}: errors {}, warnings {}>")
            .format(r.verdict(), r.errors.size(), r.warnings.size());
      });
}

}  // namespace sennit::python
