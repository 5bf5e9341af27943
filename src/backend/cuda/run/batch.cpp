#include "backend/cuda/run/batch.hpp"

#include <algorithm>
#include <cstdio>
#include <list>
#include <map>

#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/graph.hpp"
#include "backend/cuda/run/residency.hpp"
#include "ir/evaluate.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cuda {
namespace {

/// A launch that leaves its buffers rotated meets other addresses the next time.
constexpr int most_instances = 4;

/// In the host's memory, and set for good by the first kernel that fails. Until then, no status
/// need be copied back.
struct FailureFlag {
  static const FailureFlag& get() {
    static PerGpu<FailureFlag> flags;
    return flags.get();
  }

  FailureFlag() {
    const InContext device;
    void* memory = nullptr;
    device->check(device->allocate_on_host(&memory, sizeof *is_set, api::mapped_to_device),
                  "pin memory");
    is_set = new (memory) std::atomic<std::uint32_t>(0);
    device->check(device->device_address_of(&address, memory, 0), "pin memory");
  }

  const std::atomic<std::uint32_t>* is_set = nullptr;
  api::Address address = 0;
};

struct Traffic {
  std::vector<ir::Interval> needed;
  std::vector<ir::Interval> written;
};

/// By the buffer whose memory it is. If the steps `may_stop`, what one should have overwritten must
/// stay as it was.
std::map<int, Traffic> traffic_of(std::span<const Step> steps, const Schedule& schedule,
                                  bool may_stop) {
  struct Sets {
    passes::ByteSet needed;
    passes::ByteSet written;
  };
  std::map<int, Sets> sets;
  const std::vector<int> used = passes::buffers_used(steps);
  for (const int buffer : used) sets[schedule.buffers[buffer].memory];
  for (const Step& step : steps) {
    for (const ir::Footprint& footprint : passes::footprints_of(step)) {
      if (!std::ranges::binary_search(used, footprint.buffer)) continue;  // a stream or an event
      const int memory = schedule.buffers[footprint.buffer].memory;
      const ir::Interval bytes = footprint.hull.within({0, schedule.buffers[memory].bytes});
      auto& [needed, written] = sets[memory];
      const bool overwrites = footprint.write && footprint.dense && !may_stop;
      if (!overwrites && !written.holds(bytes)) needed.add(bytes);
      if (footprint.write) written.add(bytes);
    }
  }
  std::map<int, Traffic> traffic;
  for (const auto& [memory, bytes] : sets)
    traffic[memory] = {bytes.needed.runs(), bytes.written.runs()};
  return traffic;
}

class Batch final : public SharedBatch {
 public:
  /// `own` is empty, or holds the steps.
  Batch(std::span<const Step> steps, const Schedule& schedule, std::vector<Step> own = {},
        bool is_shared = false)
      : own_(std::move(own)),
        is_shared_(is_shared),
        blueprint_(steps, schedule),
        traffic_(
            traffic_of(steps, schedule, blueprint_.scratch.status || blueprint_.has_users_work)),
        replays_(schedule.config.replays),
        is_graph_(!blueprint_.nodes.empty() && (replays_ || blueprint_.conditions > 0)),
        addresses_(schedule.buffers.size()) {}

  void bind(const Arguments& arguments) override {
    Device::get().check_usable();
    residency_ = &Residency::of(arguments);
    callbacks_ = arguments.callbacks;
    program_ = arguments.program;
    if (blueprint_.has_users_work && !replays_) instances_.clear();  // its callbacks are new ones
    if (!is_loaded_ || !std::ranges::equal(numbers_, arguments.numbers)) {
      is_loaded_ = false;
      Kernel::load(blueprint_.kernels, arguments.numbers);
      numbers_.assign(arguments.numbers.begin(), arguments.numbers.end());
      for (Instance& instance : instances_) instance.addresses.clear();
      is_loaded_ = true;
    }
    if (scratch_.bytes() < blueprint_.scratch.bytes) make_scratch();
    find_addresses();
    const bool has_graph = is_graph_ && !is_shared_ && (!is_one_kernel() || arguments.inspection);
    const api::Graph graph = has_graph ? instance().handle() : nullptr;
    if (!arguments.inspection) return;
    if (graph) arguments.inspection->graphs.push_back(graph);
    for (const Kernel& kernel : blueprint_.kernels)
      arguments.inspection->source += '\n' + kernel.source();
  }

  void run() override {
    const InContext device;  // once, for all the calls below
    step_ = 0;
    find_addresses();
    const Graph* graph = is_graph_ && !is_one_kernel() ? &instance() : nullptr;
    for (const auto& [buffer, bytes] : traffic_) (*residency_)[buffer].give_to_device(bytes.needed);
    // Only now, when no copy is left to fail.
    for (const auto& [buffer, bytes] : traffic_)
      (*residency_)[buffer].give_to_device({}, bytes.written);
    FirstException failure;
    failure.attempt([&] {
      graph ? graph->launch() : launch_directly(blueprint_, binding(), step_);
      if (blueprint_.scratch.log) print_log(*blueprint_.scratch.log);
      if (blueprint_.scratch.status) check_status(*blueprint_.scratch.status);
      step_ = blueprint_.rotations.size() - 1;
    });
    if (!blueprint_.rotations.empty()) residency_->permute(blueprint_.rotations[step_]);
    failure.rethrow();
  }

  [[nodiscard]] std::size_t steps_before_failure() const override { return step_; }

  [[nodiscard]] bool is_built() override {
    find_addresses();
    return std::ranges::count(instances_, addresses_, &Instance::addresses) > 0;
  }

  /// No update in place, since nothing says what that does to NCCL's own resources.
  void forget_graph() override {
    instances_.remove_if([&](const Instance& each) {
      return each.addresses.empty() || each.addresses == addresses_;
    });
    if (std::ssize(instances_) == std::min(blueprint_.period, most_instances))
      instances_.pop_back();
  }

 private:
  struct Instance {
    std::vector<api::Address> addresses;  // empty if it is out of date
    Graph graph;
  };

  /// Then launching it takes less time than launching its graph.
  [[nodiscard]] bool is_one_kernel() const {
    return !is_shared_ && blueprint_.nodes.size() == 1 &&
           blueprint_.nodes.front().kind == Node::Kind::Ours;
  }

  [[nodiscard]] Binding binding() const {
    return {addresses_, numbers_, callbacks_, scratch_.address()};
  }

  void find_addresses() {
    for (const auto& [buffer, bytes] : traffic_) addresses_[buffer] = residency_->address(buffer);
  }

  const Graph& instance() {
    auto found = std::ranges::find(instances_, addresses_, &Instance::addresses);
    if (found == instances_.end()) {
      if (std::ssize(instances_) < std::min(blueprint_.period, most_instances))
        instances_.emplace_back();
      found = std::prev(instances_.end());
      found->addresses.clear();
      found->graph.build(blueprint_, binding());
      found->addresses = addresses_;
    }
    instances_.splice(instances_.begin(), instances_, found);
    return found->graph;
  }

  template <class T>
  void copy(std::span<T> host, std::int64_t offset, Direction way) {
    copy_bytes(static_cast<std::int64_t>(host.size_bytes()),
               reinterpret_cast<std::byte*>(host.data()), scratch_.address() + offset, way);
    wait_for_stream();
  }

  void make_scratch() {
    DeviceMemory memory(blueprint_.scratch.bytes);
    const InContext device;
    device->check(device->fill(memory.address(), 0, blueprint_.scratch.bytes, this_stream()),
                  "zero memory on the GPU");
    clear_status(memory);
    wait_for_stream();
    scratch_ = std::move(memory);
  }

  void clear_status(const DeviceMemory& scratch) const {
    if (!blueprint_.scratch.status) return;
    Status status{.tell_host = FailureFlag::get().address};
    copy_bytes(sizeof status, reinterpret_cast<std::byte*>(&status),
               scratch.address() + *blueprint_.scratch.status, Direction::ToDevice);
    wait_for_stream();
  }

  void print_log(std::int64_t offset) {
    std::uint64_t count = 0;
    copy(std::span(&count, 1), offset, Direction::ToHost);
    std::vector<LoggedLine> lines(std::min<std::uint64_t>(count, log_capacity));
    copy(std::span(lines), offset + std::int64_t{sizeof count}, Direction::ToHost);
    for (const auto [text, bits] : lines) {
      const auto& [format, type] = blueprint_.scratch.texts[text];
      ir::print_text(format.c_str(), type, bits);
    }
    if (count > lines.size())
      fmt::print(stderr,
                 "sennit: a launch can print {} pieces from the GPU, and {} more are lost\n",
                 lines.size(), count - lines.size());
    count = 0;
    copy(std::span(&count, 1), offset, Direction::ToDevice);
  }

  void check_status(std::int64_t offset) {
    wait_for_stream();
    if (*FailureFlag::get().is_set == 0) return;
    Status status;
    copy(std::span(&status, 1), offset, Direction::ToHost);
    if (status.failed == 0) return;
    clear_status(scratch_);
    step_ = blueprint_.failure_steps[status.failed - 1];
    const auto [launch, is_overrun] = blueprint_.scratch.failures[status.failed - 1];
    if (is_overrun) throw_overrun(status.failure.values[0], *launch, *program_);
    throw_failure(status.failure, *launch, *program_);
  }

  std::vector<Step> own_;
  bool is_shared_;
  Blueprint blueprint_;
  std::map<int, Traffic> traffic_;
  bool replays_;
  bool is_graph_;
  bool is_loaded_ = false;
  Residency* residency_ = nullptr;
  const graph::Program* program_ = nullptr;
  std::span<const std::shared_ptr<const graph::Callback>> callbacks_;
  std::vector<ir::Bits> numbers_;
  std::vector<api::Address> addresses_;
  DeviceMemory scratch_;
  std::list<Instance> instances_;  // the last used first
  std::size_t step_ = 0;
};

}  // namespace

Ready make_batch(std::span<const Step> steps, const Schedule& schedule) {
  return std::make_unique<Batch>(steps, schedule);
}

std::unique_ptr<SharedBatch> make_shared_batch(Step step, const Schedule& schedule) {
  std::vector<Step> own;
  own.push_back(std::move(step));
  const std::span<const Step> steps = own;
  return std::make_unique<Batch>(steps, schedule, std::move(own), true);
}

Ready make_batch(const KernelStep& launch, std::span<const ir::Box> boxes,
                 const Schedule& schedule) {
  std::vector<Step> parts(boxes.size(), launch);
  for (std::size_t k = 0; k < boxes.size(); ++k)
    passes::step_as<Launch>(parts[k])->range = boxes[k];
  const std::span<const Step> steps = parts;
  return std::make_unique<Batch>(steps, schedule, std::move(parts));
}

}  // namespace sennit::backend::cuda
