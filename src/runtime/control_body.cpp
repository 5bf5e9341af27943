#include "runtime/control_body.hpp"

#include "runtime/body_scope.hpp"
#include "runtime/recorder.hpp"
#include "trace/captured_variables.hpp"

namespace sennit::runtime {
namespace {

std::uint64_t digest_of_bodies(const Recording& recording) {
  std::uint64_t digest = 0;
  graph::for_each_node(
      recording.program().nodes,
      [&](const graph::Loop& loop) { digest = digest * 31 + (loop.body ? loop.body->id.low : 1); },
      [](const graph::Control&) {});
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

Recording record_control_body(const Source& source, const detail::ControlBody& body) {
  CallSite* site = Recorder::of_this_thread().call_sites().find(body.code, source.where);
  if (!site) return BodyScope::record(source, body.call);

  detail::HostCode code = body.code;
  code.frame = __builtin_frame_address(0);
  const trace::CapturedVariables before(code);
  std::optional<Recording> first =
      BodyScope::record(source, body.call, {.watches_wrapped = site->is_new()});
  if (before.have_changed()) refuse_host_state(source);
  const std::uint64_t digest = digest_of_bodies(*first);
  if (!site->needs_check(digest)) return std::move(*first);

  // The second is the one to keep: a handle that the body fills names what that one made.
  const Outline outline(*first);
  first.reset();
  Recording second = BodyScope::record(source, body.call, {.may_rebind = true});
  if (before.have_changed() || !outline.is_repeated_by(Outline(second))) refuse_host_state(source);
  site->note_checked(digest);
  return second;
}

}  // namespace sennit::runtime
