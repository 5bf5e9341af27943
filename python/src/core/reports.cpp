// What the library says about graphs, tuning and the machine: classes of read-only fields.
#include "bindings.hpp"
#include "sennit/info.hpp"

namespace sennit::python {
namespace {

template <class T>
class Report {
 public:
  Report(nb::module_& m, const char* name, const char* doc) : class_(m, name, doc) {
    class_.def("__repr__", [](nb::handle self) {
      const nb::handle type = self.type();
      nb::list fields;
      for (const nb::handle field : type.attr("__match_args__"))
        fields.append(nb::str("{}={!r}").format(field, self.attr(field)));
      return nb::str("{}({})").format(type.attr("__name__"), nb::str(", ").attr("join")(fields));
    });
  }

  /// `get` is a pointer to a member, or a function of a T.
  template <class Get>
  Report& operator()(const char* name, Get get) {
    class_.def_prop_ro(name, [get](const T& self) { return std::invoke(get, self); });
    names_.append(name);
    nb::setattr(class_, "__match_args__", nb::tuple(names_));
    return *this;
  }
  template <class Get>
  void prints(Get get) {
    class_.def("__str__", [get](const T& self) { return std::invoke(get, self); });
  }

 private:
  nb::class_<T> class_;
  nb::list names_;
};

const char* kind_of(const GraphNode& node) {
  switch (node.kind) {
    case NodeKind::Kernel: return "kernel";
    case NodeKind::Native: return "native";
    case NodeKind::Host: return "host";
    case NodeKind::Copy: return "copy";
    case NodeKind::Fill: return "fill";
    case NodeKind::Rotate: return "rotate";
    case NodeKind::Repeat: return "repeat";
    case NodeKind::While: return "while";
    case NodeKind::If: return "if";
    case NodeKind::Transfer: return "transfer";
  }
  return "";
}

const char* edge_kind_of(const GraphEdge& edge) {
  return edge.kind == EdgeKind::Full ? "full" : "programmatic";
}

#define FIELD(name) (#name, &T::name)

// clang-format off
void bind_graph_reports(nb::module_& m) {
  { using T = GraphStats;
    Report<T>(m, "GraphStats", "What fusion made of a graph. A repeated body counts once.")
        FIELD(loops) FIELD(kernels) FIELD(programmatic_edges) FIELD(temporaries_removed)
        FIELD(temporary_bytes); }
  { using T = GraphNode;
    Report<T>(m, "GraphNode", "A step of a graph, after fusion.")
        ("kind", kind_of) FIELD(labels) FIELD(parent); }
  { using T = GraphEdge;
    Report<T>(m, "GraphEdge", "Between two nodes of one body, named by their places in nodes().")
        ("source", &T::from) ("target", &T::to) ("kind", edge_kind_of) FIELD(to_next_pass); }
  { using T = KernelProfile;
    Report<T>(m, "KernelProfile", "One node's totals over a launch.")
        FIELD(node) FIELD(name) FIELD(runs) FIELD(seconds) FIELD(bytes)
        FIELD(gigabytes_per_second); }
  { using T = GraphProfile;
    Report<T>(m, "GraphProfile", "The times of one launch. It prints as a table.")
        FIELD(seconds) FIELD(kernels).prints(&T::table); }
}

void bind_tuning_reports(nb::module_& m) {
  { using T = TuneFailures;
    Report<T>(m, "TuneFailures", "The candidates that each cause cost.")
        FIELD(crashed) FIELD(hung) FIELD(out_of_memory) FIELD(wrong) FIELD(other) FIELD(total); }
  { using T = TuneKnob;
    Report<T>(m, "TuneKnob", "Something that the tuner may choose.")
        FIELD(name) FIELD(loops) FIELD(choices); }
  { using T = TuneReport;
    Report<T>(m, "TuneReport", "What a search found. It prints as a summary.")
        FIELD(config) FIELD(default_seconds) FIELD(best_seconds) FIELD(speed_up) FIELD(tried)
        FIELD(skipped) FIELD(failures) FIELD(finished) FIELD(seconds) FIELD(space) FIELD(log)
        .prints(&T::text); }
  { using T = TuningRecord;
    Report<T>(m, "TuningRecord", "A stored result of tuning.")
        FIELD(path) FIELD(problem) FIELD(name) FIELD(cpu) FIELD(size_class) FIELD(threads)
        FIELD(ranks) FIELD(finished) FIELD(config) FIELD(default_seconds) FIELD(best_seconds); }
  { using T = SystemInfo;
    Report<T>(m, "SystemInfo", "The machine as Sennit sees it, and the settings in force.")
        FIELD(version) FIELD(backend) FIELD(cpu) FIELD(vector_bits) FIELD(threads) FIELD(cache_dir)
        FIELD(fuse) FIELD(pipeline) FIELD(overlap) FIELD(check) FIELD(transport) FIELD(tune)
        FIELD(gpu); }
}
// clang-format on

#undef FIELD

}  // namespace

void bind_reports(nb::module_& m) {
  bind_graph_reports(m);
  bind_tuning_reports(m);
  const nb::call_guard<WithoutGil> unlocked;
  m.def("system_info", &system_info, unlocked, "The machine, and the settings in force.");
  m.def("tuning_records", &tuning_records, unlocked, "All that are stored.");
  m.def("clear_tuning_records", &clear_tuning_records, unlocked, "Returns how many there were.");
  m.def("export_tuning_records", &export_tuning_records, unlocked,
        "All that can be used, as one JSON text.");
  m.def("import_tuning_records", &import_tuning_records, "json"_a, unlocked,
        "Returns how many it stored. If the text is damaged, stores none.");
}

}  // namespace sennit::python
