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
  Report& operator()(const char* name, Get get, const char* doc) {
    class_.def_prop_ro(name, [get](const T& self) { return std::invoke(get, self); }, doc);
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

#define FIELD(name, doc) (#name, &T::name, doc)

// clang-format off
void bind_graph_reports(nb::module_& m) {
  { using T = GraphStats;
    Report<T>(m, "GraphStats", "What fusion made of a graph. A repeated body counts once.")
        FIELD(loops, "The loops that were recorded, counting each deep_copy and fill.")
        FIELD(kernels, "The kernels that the loops became.")
        FIELD(programmatic_edges, "The edges whose target may start before their source ends.")
        FIELD(temporaries_removed, "The Views made in the graph that are never allocated.")
        FIELD(temporary_bytes, "The memory that the other temporaries share."); }
  { using T = GraphNode;
    Report<T>(m, "GraphNode", "A step of a graph, after fusion.")
        ("kind", kind_of,
              "Such as 'kernel', 'repeat' or 'transfer'. Later releases may add kinds.")
        FIELD(labels, "The labels of the calls that became this step.")
        FIELD(parent, "The index in nodes() of the step whose body holds this one, or -1."); }
  { using T = GraphEdge;
    Report<T>(m, "GraphEdge", "A dependence between two nodes of one body.")
        ("source", &T::from, "The index in nodes() of the earlier step.")
        ("target", &T::to, "The index in nodes() of the later step.")
        ("kind", edge_kind_of, "'programmatic' if the target may start early, or else 'full'.")
        FIELD(to_next_pass, "Whether the target is in the next pass of a repeated body."); }
  { using T = KernelProfile;
    Report<T>(m, "KernelProfile", "One node's totals over a launch.")
        FIELD(node, "The kernel's index in nodes().")
        FIELD(name, "The kernel's name, made from its loops' labels.")
        FIELD(runs, "How many times the kernel ran.")
        FIELD(seconds, "The time of all its runs.")
        FIELD(bytes, "The size of the arrays read plus those written, over all runs.")
        FIELD(gigabytes_per_second, "The bytes over the seconds, in units of 1e9."); }
  { using T = GraphProfile;
    Report<T>(m, "GraphProfile", "The times of one launch. It prints as a table.")
        FIELD(seconds, "The time of the whole launch.")
        FIELD(kernels, "A KernelProfile for each kernel.")
        .prints(&T::table); }
}

void bind_tuning_reports(nb::module_& m) {
  { using T = TuneFailures;
    Report<T>(m, "TuneFailures", "How many candidates failed in a search, by cause.")
        FIELD(crashed, "The candidates that crashed their worker.")
        FIELD(hung, "The candidates that did not end in time.")
        FIELD(out_of_memory, "The candidates that ran out of memory.")
        FIELD(wrong, "The candidates that changed the result's bits, or wrote out of bounds.")
        FIELD(other, "The candidates that failed in any other way.")
        FIELD(total, "All the candidates that failed."); }
  { using T = TuneKnob;
    Report<T>(m, "TuneKnob", "Something that the tuner may choose.")
        FIELD(name, "The knob's name, as a config spells it.")
        FIELD(loops, "The labels of the loops that the knob affects.")
        FIELD(choices, "The values that the tuner may try."); }
  { using T = TuneReport;
    Report<T>(m, "TuneReport", "What a search found. It prints as a summary.")
        FIELD(config, "The winner, for Graph.configure. Empty if the default won.")
        FIELD(default_seconds,
              "The default's time, for the loops alone. Zero if nothing was timed.")
        FIELD(best_seconds, "The winner's time, for the loops alone.")
        FIELD(speed_up, "The default's time over the winner's.")
        FIELD(tried, "How many candidates were tried.")
        FIELD(skipped, "How many candidates came to the same code as another.")
        FIELD(failures, "How many candidates failed, by cause.")
        FIELD(finished, "Whether the search ended, so that the graph uses the winner.")
        FIELD(seconds, "How long the search took.")
        FIELD(space, "The knobs that the search could change.")
        FIELD(log, "The path of the search's CSV log, if there is one.")
        .prints(&T::text); }
  { using T = TuningRecord;
    Report<T>(m, "TuningRecord", "A stored result of tuning.")
        FIELD(path, "The record's file.")
        FIELD(problem, "Why the record cannot be used. If there is a reason, the rest is empty.")
        FIELD(name, "The labels of the graph's first loops.")
        FIELD(cpu, "The CPU or GPU that the record is for.")
        FIELD(size_class, "The bit length of the total bytes of the graph's arrays.")
        FIELD(threads, "The number of threads that the record is for.")
        FIELD(ranks, "The number of ranks that the record is for.")
        FIELD(finished, "Whether the search ended. If not, the next one resumes it.")
        FIELD(config, "The winner. Empty if the default won.")
        FIELD(default_seconds, "The default's time, for the loops alone.")
        FIELD(best_seconds, "The winner's time, for the loops alone."); }
  { using T = SystemInfo;
    Report<T>(m, "SystemInfo", "The machine as Sennit sees it, and the settings in force.")
        FIELD(version, "Sennit's version.")
        FIELD(backend, "'cpu', 'cuda' or 'reference'.")
        FIELD(cpu, "The CPU's name.")
        FIELD(vector_bits, "The width of the widest vectors that kernels use.")
        FIELD(threads, "How many threads run kernels.")
        FIELD(cache_dir, "Where compiled code is kept. Empty if it is not kept on disk.")
        FIELD(fuse, "Whether SENNIT_FUSE leaves fusion on.")
        FIELD(pipeline, "Whether SENNIT_PIPELINE leaves pipelining on.")
        FIELD(overlap, "Whether SENNIT_OVERLAP leaves overlap on.")
        FIELD(check, "Whether SENNIT_CHECK is on.")
        FIELD(check_bounds, "Whether SENNIT_CHECK_BOUNDS leaves the checks of indices on.")
        FIELD(fast_math, "Whether SENNIT_FAST_MATH is on.")
        FIELD(transport, "SENNIT_TRANSPORT: 'auto' or 'mpi'.")
        FIELD(tune, "SENNIT_TUNE: 'off', 'stored', 'quick' or 'full'.")
        FIELD(gpu, "The GPU that loops run on. Empty if they run on the host."); }
}
// clang-format on

#undef FIELD

}  // namespace

void bind_reports(nb::module_& m) {
  bind_graph_reports(m);
  bind_tuning_reports(m);
  const nb::call_guard<WithoutGil> unlocked;
  m.def("system_info", &system_info, unlocked, "The machine, and the settings in force.");
  m.def("tuning_records", &tuning_records, unlocked, "Lists the stored tuning records.");
  m.def("clear_tuning_records", &clear_tuning_records, unlocked,
        "Deletes the stored tuning records, and returns how many there were.");
  m.def("export_tuning_records", &export_tuning_records, unlocked,
        "Returns the usable tuning records as one JSON text.");
  m.def("import_tuning_records", &import_tuning_records, "json"_a, unlocked,
        "Stores exported tuning records, and returns how many. A damaged text stores none.");
}

}  // namespace sennit::python
