// A Program: its options, its chunks and workers, and its pipelines.
#include "bindings.hpp"
#include "draft.hpp"

namespace sennit::python {
namespace {

struct DraftProgram {
  std::shared_ptr<Draft> draft;
};

using ProgramClass = nb::class_<DraftProgram>;

/// What `with program.pipeline(...)` enters.
class PipelineScope {
 public:
  PipelineScope(std::shared_ptr<Draft> draft, std::int64_t unit_bytes)
      : draft_(std::move(draft)), unit_bytes_(unit_bytes) {}
  PipelineScope(const PipelineScope&) = delete;
  PipelineScope& operator=(const PipelineScope&) = delete;
  ~PipelineScope() {
    const std::lock_guard lock(draft_->mutex);
    open_.reset();
  }

  void enter() {
    draft_->edit([&](detail::Location where) {
      open_ = std::make_unique<detail::OpenPipeline>(draft_->program, unit_bytes_, where);
    });
  }

  void leave(nb::handle raised, nb::handle /*error*/, nb::handle /*traceback*/) {
    const std::lock_guard lock(draft_->mutex);
    if (open_ && raised.is_none()) open_->keep();
    open_.reset();
  }

 private:
  std::shared_ptr<Draft> draft_;
  std::int64_t unit_bytes_;
  std::unique_ptr<detail::OpenPipeline> open_;
};

Replication replication_named(std::string_view word) {
  if (word == "interleaved") return Replication::Interleaved;
  if (word == "duplicated") return Replication::Duplicated;
  throw nb::value_error(
      nb::str("replication must be 'interleaved' or 'duplicated', not {!r}").format(word).c_str());
}

void construct(DraftProgram* self, std::string_view name, std::string_view collective, int ranks,
               int chunks, bool in_place, bool sync_by_hand, int instances,
               std::string_view replication, int root, int max_blocks, bool optimise,
               std::optional<int> output_chunks, std::uint64_t min_bytes,
               std::optional<std::uint64_t> max_bytes, int threads, int alignment,
               bool reuse_resources) {
  const Options options{.chunks = chunks,
                        .in_place = in_place,
                        .sync_by_hand = sync_by_hand,
                        .instances = instances,
                        .replication = replication_named(replication),
                        .root = root,
                        .max_blocks = max_blocks,
                        .optimise = optimise,
                        .output_chunks = output_chunks.value_or(0),
                        .launch = {.reuse_resources = reuse_resources,
                                   .alignment = alignment,
                                   .threads = threads,
                                   .min_bytes = min_bytes,
                                   .max_bytes = max_bytes.value_or(LaunchHints().max_bytes)}};
  const Collective kind = named("collective", collective, Collective::Custom);
  const detail::Location where = caller();
  new (self) DraftProgram{
      std::make_shared<Draft>(detail::Label(name, where.file, where.line), kind, ranks, options)};
}

void bind_constructor(ProgramClass& program) {
  const Options usual;
  program.def("__init__", &construct, "name"_a, "collective"_a, "ranks"_a, nb::kw_only(),
              "chunks"_a = usual.chunks, "in_place"_a = usual.in_place,
              "sync_by_hand"_a = usual.sync_by_hand, "instances"_a = usual.instances,
              "replication"_a = "interleaved", "root"_a = usual.root,
              "max_blocks"_a = usual.max_blocks, "optimise"_a = usual.optimise,
              "output_chunks"_a = nb::none(), "min_bytes"_a = usual.launch.min_bytes,
              "max_bytes"_a = nb::none(), "threads"_a = usual.launch.threads,
              "alignment"_a = usual.launch.alignment,
              "reuse_resources"_a = usual.launch.reuse_resources,
              R"(Starts an empty program.

collective: 'allreduce', 'allgather', 'reducescatter', 'alltoall', 'broadcast', 'sendrecv',
    'reduce', 'gather', 'scatter', or 'custom', whose output nothing checks.
chunks: in a buffer; or in each rank's share, where the buffer holds one for each rank.
in_place: the smaller of input and output is this rank's share of the larger.
sync_by_hand: you name the blocks, and write the signals and waits.
instances: copies that run side by side, each on its share of the data.
replication: each instance takes every n-th chunk ('interleaved') or a run ('duplicated').
root: of a broadcast, reduce, gather or scatter.
max_blocks: the most that the compiler gives a rank, for each instance.
optimise: False keeps an instruction for each call.
output_chunks: of a custom collective. The default is as many as its input.
min_bytes, max_bytes, threads, alignment, reuse_resources: hints for MSCCL++'s executor.)");
}

/// A Program's method, given the user's line.
template <class... Args>
auto on_draft(auto method) {
  return [method](const DraftProgram& p, Args... args) {
    return p.draft->edit(
        [&](detail::Location where) { return (p.draft->program.*method)(args..., where); });
  };
}

DraftWorker worker_of_group(const DraftProgram& p, int rank, const std::vector<int>& blocks) {
  const auto group = on_draft<int, const std::vector<int>&>(&Program::group);
  return {p.draft, group(p, rank, blocks), rank, blocks};
}

DraftWorker worker_on(const DraftProgram& p, int rank, std::optional<int> block) {
  if (block) return worker_of_group(p, rank, {*block});
  const auto on = [&](detail::Location where) { return p.draft->program.on(rank, where); };
  return {p.draft, p.draft->edit(on), rank, {}};
}

Plan compiled(const DraftProgram& p) {
  return without_gil([&] {
    const std::lock_guard lock(p.draft->mutex);
    return p.draft->program.compile();
  });
}

}  // namespace

void bind_program(nb::module_& m) {
  nb::class_<PipelineScope>(m, "Pipeline", "What `with program.pipeline(unit_bytes):` enters.")
      .def("__enter__", &PipelineScope::enter)
      .def("__exit__", &PipelineScope::leave, nb::arg().none(), nb::arg().none(), nb::arg().none());

  ProgramClass program(m, "Program",
                       "A collective algorithm, written once for all ranks.\n\n"
                       "It means its moves in the order written. compile() places them in thread "
                       "blocks and synchronises them, unless sync_by_hand is set.");
  bind_constructor(program);
  program
      .def_prop_ro(
          "ranks", [](const DraftProgram& p) { return p.draft->ranks; },
          "The number of ranks that it is for.")
      .def("input", on_draft<int>(&Program::input), "rank"_a, "All of a rank's input.")
      .def("output", on_draft<int>(&Program::output), "rank"_a, "All of a rank's output.")
      .def("scratch", on_draft<int, int>(&Program::scratch), "rank"_a, "size"_a,
           "New chunks. Ranks that take them in the same order get the same places.")
      .def("packets", on_draft<int, int>(&Program::packets), "rank"_a, "size"_a,
           "New chunks that carry their own readiness: write each once, and a reader waits for it.")
      .def("semaphore", on_draft<int, int>(&Program::semaphore), "rank"_a, "initial"_a = 0,
           "A new counter among one rank's blocks. It needs sync_by_hand.")
      .def("on", &worker_on, "rank"_a, "block"_a = nb::none(),
           "One thread block: by default the compiler's choice, or block 0 under sync_by_hand.")
      .def("group", &worker_of_group, "rank"_a, "blocks"_a,
           "Several blocks, which each take a slice of every move.")
      .def(
          "pipeline",
          [](const DraftProgram& p, std::int64_t unit_bytes) {
            return new PipelineScope(p.draft, unit_bytes);
          },
          "unit_bytes"_a, nb::rv_policy::take_ownership,
          "For a `with` statement, whose body runs in rounds that each move the next unit_bytes "
          "of every operand. A body that raises is forgotten.")
      .def("compile", &compiled,
           "Verifies, optimises, and verifies again. A wrong program raises sennit.Error, with "
           "findings that name its lines.")
      .def("__repr__", [](const DraftProgram& p) {
        return nb::str("<Program {!r}: {} on {} ranks>")
            .format(p.draft->name, name_of(p.draft->collective), p.draft->ranks);
      });
}

}  // namespace sennit::python
