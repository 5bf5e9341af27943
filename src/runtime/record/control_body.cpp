#include "runtime/record/body_scope.hpp"
#include "runtime/record/recorder.hpp"
#include "trace/captured_variables.hpp"

namespace sennit::runtime {
namespace {

/// A step counter often shows only every tenth pass.
constexpr std::size_t most_calls_compared = 12;
constexpr std::size_t most_nodes_compared = 1000;

std::uint64_t digest_of_bodies(const Recording& recording) {
  std::uint64_t digest = 0;
  graph::for_each_loop(recording.program().nodes, [&](const graph::Loop& loop) {
    digest = digest * 31 + (loop.body ? loop.body->id.low : 1);
  });
  return digest;
}

/// What a recording did, with no handle to what it made.
class Outline {
 public:
  explicit Outline(const Recording& recording) : numbers_(recording.program().numbers) {
    std::vector<std::int64_t> scratch;
    signature_ = graph::signature_of(recording.program(), scratch);
    for (const Slot& slot : recording.slots()) storages_.emplace_back(&slot.storage());
  }

  /// Each call makes its own temporaries. Whatever else the first one used, the second must too.
  [[nodiscard]] bool is_repeated_by(const Outline& second) const {
    const auto is_same = [](const detail::StorageRef& a, const detail::StorageRef& b) {
      return a->is_same_memory(*b) || (a->kind() != Storage::Kind::Wrapped && !a->has_handles());
    };
    return signature_ == second.signature_ && numbers_ == second.numbers_ &&
           std::ranges::equal(storages_, second.storages_, is_same);
  }

 private:
  Hash signature_;
  std::vector<ir::Bits> numbers_;
  std::vector<detail::StorageRef> storages_;
};

[[noreturn]] void refuse_host_state(const Source& source) {
  fail(source,
       "host state changes in the body, as it does with t += dt or swapped pointers. The body is "
       "recorded whatever the data, and not called for each pass: keep a number in a Variable, "
       "exchange views with rotate, and run host code with on_host");
}

}  // namespace

Recording record_control_body(const Source& source, const detail::ControlBody& body, bool repeats) {
  CallSite* site = Recorder::of_this_thread().call_sites().find(body.code, source.where);
  if (!site) return BodyScope::record(source, body.call);

  detail::HostCode code = body.code;
  code.frame = __builtin_frame_address(0);
  const trace::CapturedVariables before(code);
  std::optional<Recording> recorded =
      BodyScope::record(source, body.call, {.watches_wrapped = site->is_new()});
  if (before.have_changed()) refuse_host_state(source);
  const std::uint64_t digest = digest_of_bodies(*recorded);
  if (!site->needs_check(digest)) return std::move(*recorded);

  // The last is the one to keep: a handle that the body fills names what that one made.
  const Outline outline(*recorded);
  const std::size_t nodes = std::max<std::size_t>(recorded->program().nodes.size(), 1);
  const std::size_t calls =
      repeats ? std::clamp<std::size_t>(most_nodes_compared / nodes, 1, most_calls_compared) : 1;
  for (std::size_t call = 0; call < calls; ++call) {
    recorded.reset();
    recorded = BodyScope::record(source, body.call, {.may_rebind = true});
    if (before.have_changed() || !outline.is_repeated_by(Outline(*recorded)))
      refuse_host_state(source);
  }
  site->note_checked(digest);
  return std::move(*recorded);
}

void check_after_callbacks(const Source& source, const detail::ControlBody& body,
                           const Recording& recorded) {
  // Another call would leave such a handle naming a buffer that nothing has written.
  const auto has_filled_handle = [](const Slot& slot) {
    return slot.is_local() && slot.storage().has_handles();
  };
  if (!Recorder::of_this_thread().call_sites().find(body.code, source.where) ||
      std::ranges::any_of(recorded.slots(), has_filled_handle))
    return;
  const Recording again = BodyScope::record(source, body.call, {.may_rebind = true});
  if (again.program().numbers != recorded.program().numbers) {
    fail(source,
         "a callback has changed a host number that the body's loops use, and every pass ran with "
         "its first value: keep it in a Variable");
  }
}

}  // namespace sennit::runtime
