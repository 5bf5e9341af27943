// sennit/detail/plain_loop.hpp and plain_access.hpp.
#include "runtime/api/plain_loop.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>

#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/names.hpp"
#include "support/settings.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/thread_pool.hpp"
#include "trace/captured_variables.hpp"

namespace sennit {
namespace runtime {
namespace {

using detail::Handle;
using detail::PlainCode;
using Words = std::array<std::uint64_t, detail::max_reductions>;

/// Gives the address of a view's first element. Any thread of the loop may call it.
using FindView = detail::FunctionRef<std::byte*(const Handle&, bool write)>;

struct Frame : detail::PlainFrame {
  const Source& source;
  FindView find;
};

thread_local Frame* running_frame = nullptr;
thread_local std::vector<detail::Use>* held_by_copy = nullptr;

template <class T>
class Exchanged {
 public:
  Exchanged(T*& place, T* value) : place_(place), before_(std::exchange(place, value)) {}
  Exchanged(const Exchanged&) = delete;
  Exchanged& operator=(const Exchanged&) = delete;
  ~Exchanged() { place_ = before_; }

 private:
  T*& place_;
  T* before_;
};

/// Calls `visit` with boxes that cover iterations `lo` up to `hi` of `range`, in row-major order.
/// Dimensions before `d` have one step.
void for_each_box(ir::Box range, int d, std::int64_t lo, std::int64_t hi,
                  detail::FunctionRef<void(const ir::Box&)> visit) {
  const std::int64_t first = range.lo[d], per_step = range.size() / range.extent(d);
  while (lo < hi) {
    const std::int64_t step = lo / per_step, start = step * per_step;
    const std::int64_t whole_steps = lo == start ? (hi - lo) / per_step : 0;
    range.lo[d] = first + step;
    range.hi[d] = range.lo[d] + std::max<std::int64_t>(whole_steps, 1);
    if (whole_steps > 0) {
      visit(range);
    } else {
      for_each_box(range, d + 1, lo - start, std::min(hi - start, per_step), visit);
    }
    lo = start + (range.hi[d] - range.lo[d]) * per_step;
  }
}

/// A NaN that the body let into a minimum or maximum stays there.
void join_block(std::span<const ir::Reduction> parts, std::uint64_t* earlier,
                const std::uint64_t* later) {
  for (std::size_t r = 0; r < parts.size(); ++r) {
    const ir::Type type = parts[r].type;
    auto* into = reinterpret_cast<std::byte*>(earlier + r);
    const ir::Bits b = ir::load(reinterpret_cast<const std::byte*>(later + r), type);
    const bool is_nan = ir::evaluate(ir::Op::Ne, type, b, b) != 0;
    ir::store(into, type,
              is_nan ? b : ir::evaluate(ir::op_of(parts[r]), type, ir::load(into, type), b));
  }
}

/// The blocks depend on the range alone, and so do a reduction's bits.
void run_in_blocks(Frame& frame, const PlainCode& code, const void* body, const ir::Box& range,
                   std::uint64_t* accumulators) {
  constexpr std::chrono::microseconds least_shared(20);
  const std::int64_t size = range.size();
  const std::int64_t blocks = std::min(size, std::clamp<std::int64_t>(size / 256, 16, 256));
  const std::size_t count = code.parts.size();
  std::vector<std::uint64_t> partials(blocks * count);
  const auto run_block = [&](Frame& own, std::int64_t block) {
    const Exchanged running(running_frame, &own);
    const auto start = [&](std::int64_t k) {
      return k * (size / blocks) + std::min(k, size % blocks);
    };
    std::uint64_t* partial = partials.data() + block * count;
    std::copy_n(accumulators, count, partial);
    for_each_box(range, 0, start(block), start(block + 1),
                 [&](const ir::Box& tile) { code.run(body, tile, partial); });
  };
  // The first block finds the views, and shows whether the rest are worth sharing.
  const auto began = std::chrono::steady_clock::now();
  run_block(frame, 0);
  if ((std::chrono::steady_clock::now() - began) * blocks < least_shared) {
    for (std::int64_t block = 1; block < blocks; ++block) run_block(frame, block);
  } else {
    FirstException failure;
    ThreadPool::shared().run(static_cast<int>(blocks - 1), settings().threads, [&](int task) {
      Frame own = frame;
      failure.attempt([&] { run_block(own, task + 1); });
    });
    failure.rethrow();
  }
  for (std::int64_t block = 0; block < blocks; ++block)
    join_block(code.parts, accumulators, partials.data() + block * count);
}

/// `places` has the address of each result.
void run_body(Frame frame, const PlainCode& code, const void* body, const ir::Box& range,
              bool is_independent, const std::uint64_t* initial,
              std::span<std::byte* const> places) {
  check_range(frame.source, range);
  Words accumulators;
  std::copy_n(initial, code.parts.size(), accumulators.begin());
  // How the body settles ties under MinLoc, say, is not known, so no join can be trusted there.
  const bool can_join = !code.scans && std::ranges::count(code.parts, ir::Combine::Custom,
                                                          &ir::Reduction::combine) == 0;
  if (is_independent && can_join && range.size() > 0) {
    run_in_blocks(frame, code, body, range, accumulators.data());
  } else if (range.size() > 0) {
    const Exchanged running(running_frame, &frame);
    code.run(body, range, accumulators.data());
  }
  for (std::size_t r = 0; r < code.parts.size(); ++r)
    std::memcpy(places[r], &accumulators[r], ir::size_of(code.parts[r].type));
}

std::int64_t bound_at(const void* address, ir::Type type) {
  return static_cast<std::int64_t>(
      ir::convert(ir::load(static_cast<const std::byte*>(address), type), type, ir::Type::I64));
}

/// The body may reach any memory of the host's, so this thread's pending calls all run first. Other
/// threads' are waited for as the body meets their views.
void run_now(const Source& source, const detail::Iterations& range, const detail::PlainLoop& loop,
             Handle* results) {
  CallQueue& queue = Recorder::of_this_thread().queue();
  queue.flush();
  queue.throw_failure();
  ir::Box box = range.box;
  const auto bound = [&](const Handle& stored) {
    return bound_at(stored.look(false, source.where), stored.layout().type);
  };
  if (range.begin) box.lo[0] = bound(*range.begin);
  if (range.end) box.hi[0] = bound(*range.end);
  std::vector<std::byte*> places;
  for (const ir::Reduction part : loop.code.parts) {
    *results = make_value(source, part.type);
    places.push_back((results++)->storage()->for_host(true));
  }

  struct Found {
    detail::StorageRef alive;  // so that no other storage takes its place in a frame
    std::byte* address;
  };
  std::map<std::uintptr_t, Found> found;
  std::mutex finding;
  const auto find = [&](const Handle& view, bool write) {
    const std::lock_guard lock(finding);
    const std::uintptr_t key = detail::PlainFrame::key_of(view, write);
    auto known = found.find(key);
    if (known == found.end()) {
      Storage* storage = view.storage();
      storage->take_from_producer();
      const Handle whole(storage, {.extents = {storage->bytes()}, .strides = {1}, .rank = 1});
      auto* address = static_cast<std::byte*>(whole.look_again(write));
      known = found.emplace(key, Found{detail::StorageRef(storage), address}).first;
    }
    return known->second.address + view.layout().offset;
  };
  run_body({{}, source, find}, loop.code, loop.body, box, range.is_independent, loop.initial,
           places);
}

void record_step(const Source& source, std::string_view reason, const detail::Iterations& range,
                 const detail::PlainLoop& loop, Handle* results) {
  const std::string scope = BodyScope::innermost()->source().name();
  if (!loop.keep)
    fail(source, "its body cannot be copied, but {} must keep it to run later", scope);
  if (refers_to_locals(loop)) {
    fail(source,
         "its body refers to local variables, but {} runs it later, when they may have changed or "
         "gone: capture with [=]",
         scope);
  }
  detail::PlainStep step;
  std::memset(static_cast<void*>(&step), 0, sizeof step);  // the padding is compared too
  step.code = &loop.code;
  step.box = range.box;
  step.is_independent = range.is_independent;
  step.has_begin = range.begin != nullptr;
  step.has_end = range.end != nullptr;
  if (range.begin) step.begin_type = range.begin->layout().type;
  if (range.end) step.end_type = range.end->layout().type;

  // Copying the body shows the handles that it holds, in containers too.
  std::vector<detail::Use> held;
  detail::Closure closure = [&] {
    const Exchanged collecting(held_by_copy, &held);
    return loop.keep(loop, step);
  }();
  detail::Uses reads, writes;
  for (const ir::Reduction part : loop.code.parts) {
    *results = detail::record_variable({source.label, source.where.file, source.where.line},
                                       part.type, operand_of(0, part.type));
    writes.list.emplace_back(detail::Adopt{}, *results++, true);
  }
  for (const detail::Use& use : held) (use.writable ? writes : reads).list.push_back(use);
  for (const Handle* bound : {range.begin, range.end}) {
    if (bound) reads.list.emplace_back(detail::Adopt{}, *bound, false);
  }
  record_host_step(source, reads, writes, std::move(closure),
                   fmt::format("{} runs natively, since {}", source.name(), reason));
}

}  // namespace

const Source* running_plain_body() { return running_frame ? &running_frame->source : nullptr; }

bool refers_to_locals(const detail::PlainLoop& loop) {
  return loop.code.may_hold_references &&
         trace::CapturedVariables({.closure = loop.body, .bytes = loop.code.body_bytes}).any();
}

void record_natively(const Source& source, std::string_view reason, const detail::Iterations& range,
                     const detail::PlainLoop& loop, Handle* results) {
  if (BodyScope::innermost()) return record_step(source, reason, range, loop, results);
  run_now(source, range, loop, results);
}

}  // namespace runtime

namespace detail {

using runtime::running_frame;

void run_plain_step(const PlainStep& step, const void* body, const std::uint64_t* initial) {
  const Source& source = *runtime::running_callback();
  const runtime::DeclaredViews declared;
  const std::span<std::byte* const> addresses = declared_addresses();
  Box box = step.box;
  auto last = addresses.end();
  if (step.has_end) box.hi[0] = runtime::bound_at(*--last, step.end_type);
  if (step.has_begin) box.lo[0] = runtime::bound_at(*--last, step.begin_type);
  const auto find = [&](const Handle& view, bool write) {
    if (const auto address = declared.find(view, write)) return *address;
    fail(source,
         "its body reaches \"{}\" through a reference or a pointer, which a graph cannot follow: "
         "capture it by value",
         view.label());
  };
  runtime::run_body({{}, source, find}, *step.code, body, box, step.is_independent, initial,
                    addresses);
}

PlainFrame* plain_frame() noexcept { return running_frame; }

void find_plain_view(const Handle& view, bool write) {
  runtime::Frame& frame = *running_frame;
  require_value(view, frame.source);
  const runtime::Exchanged<runtime::Frame> outside(running_frame, nullptr);  // other work may run
  frame.slot_of(view, write) = {PlainFrame::key_of(view, write), view.layout().offset,
                                ViewBytes(view).size() / ir::element_bytes(view.layout()),
                                frame.find(view, write)};
}

void throw_plain_out_of_bounds(const Handle& view, int dimension, std::int64_t index) {
  require_value(view, running_frame->source);
  fail(running_frame->source,
       "the loop reaches \"{}\" out of bounds: index {} in dimension {}, whose extent is {}",
       view.label(), index, dimension, view.layout().extents[dimension]);
}

void throw_needs_plain_body(const char* use) {
  if (const Source* loop = trace::Tracer::active_source()) {
    fail(*loop,
         "{}, but this body is traced. Make it take std::int64_t in place of Index; or keep to "
         "Val<T>, if_(cond, lambda), select(cond, a, b) and maths functions without std::",
         use);
  }
  fail("{} outside a loop body. On the host, use x.host()(i) for a view", use);
}

void note_held(const Handle& handle, bool writable) noexcept {
  if (!runtime::held_by_copy || !handle.storage()) return;
  const bool is_known = std::ranges::any_of(*runtime::held_by_copy, [&](const Use& use) {
    return use.writable == writable && use.handle.storage() == handle.storage() &&
           use.handle.layout() == handle.layout();
  });
  if (!is_known) runtime::held_by_copy->emplace_back(Adopt{}, handle, writable);
}

}  // namespace detail
}  // namespace sennit
