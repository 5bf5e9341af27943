#include "support/for_bindings.hpp"

#include "backend/cuda/driver/device.hpp"
#include "backend/cuda/run/outside_memory.hpp"
#include "runtime/api/names.hpp"
#include "runtime/execute/captured_graph.hpp"
#include "runtime/record/retarget.hpp"
#include "runtime/record/view_bytes.hpp"
#include "support/settings.hpp"

namespace sennit::detail {

bool is_recording_body() { return BodyScope::innermost() != nullptr; }

bool explains_at_exit() { return settings().explain; }

Location& line_being_walked() {
  thread_local Location line(nullptr, 0);
  return line;
}

struct OpenBody::State {
  BodyScope::Owned scope;
};

OpenBody::OpenBody(const char* call, Location where) {
  const Source source{call, {}, where};
  Recorder::check_may_record(source);
  state_ = std::make_unique<State>(BodyScope::open(source, false));
}

OpenBody::~OpenBody() = default;

void OpenBody::end(FunctionRef<void(FunctionRef<void()>)> use) {
  BodyScope::Owned scope = std::move(state_->scope);
  if (!scope->is_on_this_thread()) fail(scope->source(), "its body began on another thread");
  const Recording recorded = scope->finish();
  scope.reset();
  use([&] { Recorder::of_this_thread().submit_whole(recorded); });
}

void begin_deferred() { Recorder::of_this_thread().begin_deferred(); }

void end_deferred(bool throws_failure) { Recorder::of_this_thread().end_deferred(throws_failure); }

int backend_code() { return static_cast<int>(backend_in_force()); }

bool gpu_is_in_force() { return backend_in_force() == BackendKind::Cuda; }

int gpu_for(const Handle& view) {
  return is_on_gpu(view) ? view.storage()->gpu() : backend::cuda::Device::usual().ordinal;
}

void follow_stream(const void* memory, void* stream) {
  const backend::cuda::OnGpu on_its_gpu(backend::cuda::gpu_holding({.call = "wrap"}, memory, 1));
  backend::cuda::order_streams(static_cast<backend::cuda::api::Stream>(stream), nullptr);
}

std::uint64_t hash_on_gpu(const Handle& view) {
  return backend::cuda::hash_outside_memory(*view.storage(), view.layout());
}

bool is_on_gpu(const Handle& view) { return view.storage()->is_on_gpu(); }

bool is_exposed(const Handle& view) { return view.storage()->exposed(); }

void set_producer(const Handle& view, std::function<bool()> hand_over,
                  std::function<void()> on_write) {
  view.storage()->set_producer({std::move(hand_over), std::move(on_write)});
}

void mark_as_table(const Handle& view) { view.storage()->is_table = true; }

bool views_overlap(const Handle& a, const Handle& b) {
  return runtime::ViewBytes(a).overlaps(runtime::ViewBytes(b));
}

bool graph_is_empty(const Graph& graph) { return Inside::of(graph)->recording().empty(); }

bool graph_has_callbacks(const Graph& graph) {
  return Inside::of(graph)->recording().has_callbacks();
}

bool graph_may_fail(const Graph& graph) {
  bool may_fail = false;
  const std::shared_ptr<const passes::Schedule> schedule = Inside::of(graph)->schedule();
  passes::for_each_launch<passes::KernelStep>(
      schedule->steps, [&](const auto& launch) { may_fail |= launch.may_fail(); });
  return may_fail;
}

Graph capture_as_calls(FunctionRef<void()> body, const CaptureOptions& options, Location where) {
  const Source source{"capture", {}, where};
  Recorder::check_may_record(source);
  return {Adopt{}, std::make_shared<CapturedGraph>(BodyScope::record(source, body), options, true)};
}

std::vector<std::string> ordered_loops_of(const Graph& graph, std::int64_t iterations) {
  std::vector<std::string> labels;
  const std::shared_ptr<const passes::Schedule> schedule = Inside::of(graph)->schedule();
  passes::for_each_launch<passes::KernelStep>(schedule->steps, [&](const auto& launch) {
    if (!launch.ordering || launch.ordering.has_parts() || launch.range.size() < iterations) return;
    for (const Source& loop : launch.loops) labels.push_back(loop.label);
  });
  return labels;
}

bool shift_graph(const Graph& graph, std::span<const Handle* const> wrapped,
                 std::span<const std::ptrdiff_t> shifts) {
  return Inside::of(graph)->shift(wrapped, shifts);
}

Graph move_graph(const Graph& graph, std::span<const Handle> from, std::span<const Handle> to,
                 bool copies) {
  const std::shared_ptr<CapturedGraph>& inside = Inside::of(graph);
  Recording moved = runtime::move_storages(inside->recording(), from, to);
  if (copies) return {Adopt{}, std::make_shared<CapturedGraph>(*inside, std::move(moved))};
  inside->take(std::move(moved), inside->schedule()->config);
  return graph;
}

}  // namespace sennit::detail
