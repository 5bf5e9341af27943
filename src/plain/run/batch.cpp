#include "plain/run/batch.hpp"

#include <cstring>

#include "ir/builder.hpp"
#include "ir/evaluate.hpp"
#include "plain/run/report.hpp"
#include "runtime/record/recorder.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::plain {
namespace {

/// From this many on, a batch ends where its first loop comes again, so that batches repeat.
constexpr std::size_t enough_entries = 64;
constexpr std::size_t most_entries = 512;
constexpr std::size_t most_entries_cached = 32768;
constexpr std::int64_t least_bytes_for_threads = 1 << 20;

std::shared_ptr<const trace::Body> make_copy_body(Type type, bool is_fill) {
  ir::Kernel kernel{.rank = 1, .is_independent = true};
  kernel.views.resize(is_fill ? 1 : 2, {.type = type, .rank = 1, .unit_stride = true});
  ir::Builder out(kernel);
  const std::array index{out.index(0)};
  out.store(0, index, is_fill ? out.constant(type, 0) : out.load(1, index));
  return trace::make_body(std::move(kernel));
}

}  // namespace

std::vector<Batch::Sorted>::const_iterator Batch::first_ending_after(std::uintptr_t address) const {
  return std::ranges::partition_point(
      sorted_, [&](const Sorted& block) { return block.start + block.bytes <= address; });
}

void Batch::make_room(const SiteState* site, int threads) {
  const bool comes_again =
      entries_.size() >= enough_entries && site && entries_.front().site == site;
  if (comes_again || entries_.size() >= most_entries || (has_loop_ && threads != threads_)) flush();
  threads_ = threads;
}

std::size_t Batch::place_of(const Call::View& view) {
  Extent extent = view.block;
  if (view.block.kind == Block::Kind::Closure) {
    const auto* bytes = std::bit_cast<const std::byte*>(extent.start);
    extent.start =
        std::bit_cast<std::uintptr_t>(closures_.emplace_back(bytes, bytes + extent.bytes).data());
  }
  if (view.place < blocks_.size() && blocks_[view.place].start == extent.start) return view.place;
  const auto found = first_ending_after(extent.start);
  if (found != sorted_.end() && found->start == extent.start) return found->block;
  sorted_.insert(found, {extent, static_cast<int>(blocks_.size())});
  blocks_.push_back({extent, view.block.kind == Block::Kind::Heap ? view.hint : nullptr});
  if (blocks_.back().entry) sennit_pin_block(view.hint);
  return blocks_.size() - 1;
}

void Batch::use(const Call::View& view, bool writes) {
  view.place = place_of(view);
  blocks_[view.place].written |= writes;
  uses_.push_back({static_cast<int>(view.place), view.offset});
  signature_.push_back(view.place);
}

void Batch::add(const Call& call) {
  make_room(call.site, call.threads);
  has_loop_ = true;
  entries_.push_back(
      {call.site, call.kernel, call.range, uses_.size(), numbers_.size(), call.views.size()});
  signature_.insert(signature_.end(),
                    {call.shape.low, call.shape.high, std::bit_cast<Bits>(call.site)});
  for (std::size_t v = 0; v < call.views.size(); ++v) use(call.views[v], call.body->writes[v]);
  numbers_.insert(numbers_.end(), call.numbers.begin(), call.numbers.end());
}

void Batch::add_copy(const Call::View& to, const Call::View* from, std::int64_t bytes) {
  make_room(nullptr, threads_);
  entries_.push_back(
      {nullptr, nullptr, {.hi = {bytes}, .rank = 1}, uses_.size(), 0, from ? 2U : 1U});
  signature_.insert(signature_.end(), {static_cast<Bits>(bytes), entries_.back().uses});
  for (const Call::View* view : {&to, from}) {
    if (!view) continue;
    signature_.insert(signature_.end(), {view->block.bytes, static_cast<Bits>(view->offset)});
    use(*view, view == &to);
  }
}

void Batch::touch(std::uintptr_t first, std::uintptr_t last, bool write) noexcept {
  if (first > last) std::swap(first, last);
  auto block = first_ending_after(first);
  if (block == sorted_.end() || block->start > last) {
    Extent& gap = sennit_thread_state()->gap;
    gap.start = block == sorted_.begin() ? 0 : block[-1].start + block[-1].bytes;
    gap.bytes = (block == sorted_.end() ? ~std::uintptr_t{0} : block->start) - gap.start;
  }
  for (; block != sorted_.end() && block->start <= last; ++block) {
    if (write || blocks_[block->block].written) return flush();
  }
}

bool Batch::hold(void* block) noexcept {
  const auto start = std::bit_cast<std::uintptr_t>(block);
  const auto found = first_ending_after(start);
  if (found == sorted_.end() || found->start != start) return false;
  blocks_[found->block].freed = true;
  bytes_freed_ += found->bytes;
  sennit_thread_state()->holds_much = holds_much();
  return true;
}

/// That of a loop on the same memory, so that the two can fuse.
Type Batch::type_for_copy(const Entry& copy) const {
  const std::span own = std::span(uses_).subspan(copy.first_use, copy.uses);
  const auto fits = [&](Type type) {
    return copy.range.hi[0] % ir::size_of(type) == 0 &&
           std::ranges::all_of(own,
                               [&](const Use& use) { return use.offset % ir::size_of(type) == 0; });
  };
  for (const Entry& other : entries_) {
    for (std::size_t v = 0; other.kernel && v < other.uses; ++v) {
      const Type type = other.kernel->views[v].type;
      if (std::ranges::count(own, uses_[other.first_use + v].block, &Use::block) > 0 && fits(type))
        return type;
    }
  }
  return fits(Type::F64) ? Type::F64 : Type::U8;
}

void Batch::record(const Entry& entry, Graph& graph) const {
  graph::Loop loop{.range = entry.range};
  if (entry.kernel) {
    loop.source = entry.site->source;
    loop.body = entry.kernel->body;
  } else {
    const Type type = type_for_copy(entry);
    loop.source = {"deep_copy", entry.uses == 1 ? "zero-fill" : "deep_copy"};
    loop.body = make_copy_body(type, entry.uses == 1);
    loop.range.hi[0] /= ir::size_of(type);
  }
  const ir::Kernel& kernel = loop.body->kernel;
  trace::Trace trace;
  for (std::size_t v = 0; v < entry.uses; ++v) {
    const Use& use = uses_[entry.first_use + v];
    const ir::Layout layout = layout_in(blocks_[use.block], use.offset, kernel.views[v].type);
    trace.views.push_back({detail::StorageRef(graph.storages[use.block].get()), layout});
    loop.views.push_back({0, layout});
  }
  const std::span numbers = std::span(numbers_).subspan(entry.first_number, kernel.numbers);
  trace.numbers.assign(numbers.begin(), numbers.end());
  graph.results.clear();
  for (const ir::Reduction& reduction : kernel.reductions) {
    const detail::Handle& result =
        graph.results.emplace_back(runtime::make_value(loop.source, reduction.type));
    graph.recording.declare(result.storage(), result.layout());
  }
  graph.recording.add_loop(std::move(loop), trace, graph.results, nullptr);
}

std::unique_ptr<Batch::Graph> Batch::make_graph() const {
  Stopwatch watch(true);
  auto graph = std::make_unique<Graph>();
  for (const Held& block : blocks_) {
    const Source source{"an array", fmt::format("array {}", graph->storages.size() + 1)};
    graph->storages.emplace_back(
        new detail::Storage(source, std::bit_cast<const void*>(block.start),
                            static_cast<std::int64_t>(block.bytes), nullptr));
    graph->storages.back()->is_freed = block.freed;
  }
  for (const Entry& entry : entries_) record(entry, *graph);
  graph->recording.describe_buffers();

  const bool interprets = settings().backend == BackendKind::Reference;
  passes::Config config =
      runtime::config_for({}, {interprets ? BackendKind::Reference : BackendKind::Cpu});
  config.threads = std::min(config.threads, threads_);
  config.max_copies = runtime::max_copies_of_a_body;
  // The host changes this memory unseen, so nothing may be remembered of its contents.
  config.replays = config.restructures = false;
  config.check_bounds = false;
  graph->hotness = runtime::apply_stored_knobs(graph->recording, config).hotness;
  try {
    graph->compiled = std::make_unique<runtime::CompiledGraph>(graph->recording, config);
    graph->seconds_planning = watch.lap();
    graph->compiled->bind(graph->recording);
  } catch (const Error&) {
    // It is too late to leave these loops to Kokkos, but the interpreter needs no compiler.
    config.backend = BackendKind::Reference;
    config.fuse = config.reorder = false;
    graph->compiled = std::make_unique<runtime::CompiledGraph>(graph->recording, config);
  }
  return graph;
}

void Batch::charge_sites(double seconds_lost, bool was_planned) {
  ++runs_;
  for (const Entry& entry : entries_) {
    if (!entry.site) continue;
    entry.site->seconds_lost += seconds_lost / static_cast<double>(entries_.size());
    if (std::exchange(entry.site->last_batch, runs_) == runs_) continue;
    ++entry.site->batches;
    entry.site->plans += was_planned ? 1 : 0;
  }
}

/// With no loop to fuse with, only threads could beat the C library.
bool Batch::copy_directly() const {
  const auto is_long = [](const Entry& copy) {
    return copy.range.hi[0] >= least_bytes_for_threads;
  };
  if (has_loop_ || (threads_ > 1 && std::ranges::any_of(entries_, is_long))) return false;
  for (const Entry& copy : entries_) {
    const auto address = [&](std::size_t v) {
      const Use& use = uses_[copy.first_use + v];
      return std::bit_cast<void*>(blocks_[use.block].start + use.offset);
    };
    if (copy.uses == 1) {
      std::memset(address(0), 0, copy.range.hi[0]);
    } else {
      std::memcpy(address(0), address(1), copy.range.hi[0]);
    }
  }
  return true;
}

void Batch::run() {
  signature_.push_back(threads_);
  for (const Held& block : blocks_) {
    const bool is_aligned =
        block.bytes >= runtime::least_bytes_aligned && block.start % cache_line_bytes == 0;
    signature_.push_back((block.freed ? 1 : 0) + (is_aligned ? 2 : 0));
  }
  const Hash signature = hash_bytes(
      {reinterpret_cast<const char*>(signature_.data()), signature_.size() * sizeof(Bits)});
  auto found = graphs_.find(signature);
  const bool is_new = found == graphs_.end();
  Stopwatch watch(is_new || settings().explain);
  if (is_new) {
    entries_cached_ += entries_.size() + 16;
    if (entries_cached_ > most_entries_cached) {
      graphs_.clear();
      entries_cached_ = 0;
    }
    found = graphs_.emplace(signature, make_graph()).first;
  }
  Graph& graph = *found->second;
  const double compiling = watch.lap();

  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    detail::Storage& storage = *graph.storages[b];
    storage.shift(static_cast<std::ptrdiff_t>(blocks_[b].start) -
                  std::bit_cast<std::ptrdiff_t>(storage.address()));
  }
  std::ranges::copy(numbers_, graph.recording.program_to_edit().numbers.begin());
  if (graph.hotness.is_followed()) {
    if (const auto config =
            graph.hotness.search_if_hot(graph.recording, graph.compiled->schedule()))
      graph.compiled = std::make_unique<runtime::CompiledGraph>(graph.recording, *config);
  }
  graph.compiled->unbind();
  const ThreadPool::Solo alone(threads_ == 1);
  const auto launch = [&] { return graph.compiled->run(graph.recording); };
  (graph.hotness.is_followed() ? graph.hotness.follow(launch) : launch()).throw_if_any();
  const double running = watch.lap();

  results_.clear();
  for (const detail::Handle& result : graph.results)
    results_.push_back(ir::load(result.storage()->address(), result.layout().type));
  charge_sites(is_new ? graph.seconds_planning - running / 4 : 0, is_new);
  if (!settings().explain) return;
  if (graph.report < 0) graph.report = report::add_graph(graph.compiled->shared_schedule());
  report::note_run(graph.report, running, is_new ? compiling : 0);
}

void Batch::clear() {
  for (const Held& block : blocks_) {
    const bool is_freed_elsewhere = block.entry && sennit_unpin_block(block.entry);
    if (block.freed || is_freed_elsewhere) std::free(std::bit_cast<void*>(block.start));
  }
  entries_.clear();
  uses_.clear();
  numbers_.clear();
  blocks_.clear();
  sorted_.clear();
  closures_.clear();
  signature_.clear();
  bytes_freed_ = 0;
  has_loop_ = false;
}

void Batch::flush() noexcept {
  if (empty()) return;
  const Unguarded unguarded(*this);
  const int error = errno;
  try {
    if (!copy_directly()) run();
  } catch (const std::exception& failure) {
    // The loops' calls have returned, and the program may be where it cannot take an exception.
    std::fprintf(stderr, "sennit: cannot run pending loops: %s\n", failure.what());
    std::abort();
  }
  clear();
  errno = error;
}

}  // namespace sennit::plain
