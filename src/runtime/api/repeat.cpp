// `repeat`: calls its body for each pass, under a Roller.
#include <algorithm>

#include "runtime/record/body_scope.hpp"
#include "runtime/record/recorder.hpp"
#include "runtime/record/roller.hpp"
#include "sennit/detail/record.hpp"

namespace sennit::runtime {
namespace {

/// The outermost repeat that records into one body, or into the thread's pending calls.
class OpenRepeat {
 public:
  explicit OpenRepeat(const Source& source) {
    if (BodyScope* scope = BodyScope::find(serial_)) scope->open_repeat = source;
    edit([&](Recording& recording, int) { roller_.begin(recording); });
  }
  OpenRepeat(const OpenRepeat&) = delete;
  OpenRepeat& operator=(const OpenRepeat&) = delete;
  ~OpenRepeat() { innermost = outer_; }

  /// Null if none records where this thread's calls go.
  static OpenRepeat* current() {
    return innermost && innermost->serial_ == current_serial() ? innermost : nullptr;
  }

  void make_passes(const Source& source, std::int64_t count, detail::FunctionRef<void()> body) {
    end_stretch(source);
    for (std::int64_t pass = 0; pass < count; ++pass) {
      body();
      end_stretch(source);
    }
  }

  void finish() {
    BodyScope* scope = BodyScope::find(serial_);
    if (!scope) return;
    roller_.finish(scope->recording());
    scope->open_repeat.reset();  // so a body that could not be completed cannot end
  }

 private:
  static std::uint64_t current_serial() {
    return BodyScope::innermost() ? BodyScope::current_serial() : 0;
  }

  void end_stretch(const Source& source) {
    Recording::Released dropped;  // outlives the queue's lock: a user's destructor may call back in
    edit([&](Recording& recording, int last_named_token) {
      dropped = roller_.end_stretch(recording, source, last_named_token);
    });
  }

  template <class Change>
  void edit(const Change& change) {
    if (serial_ == 0) {
      queue_.edit([&](Recording& recording) { change(recording, 0); });
    } else if (BodyScope* scope = BodyScope::find(serial_)) {  // a builder may have been closed
      change(scope->recording(),
             std::max(scope->last_event, scope->forks.empty() ? 0 : scope->forks.back()));
    }
  }

  static inline thread_local OpenRepeat* innermost = nullptr;

  std::uint64_t serial_ = current_serial();  // of the body; 0 for the pending calls
  CallQueue& queue_ = Recorder::of_this_thread().queue();
  Roller roller_{serial_ != 0};
  OpenRepeat* outer_ = std::exchange(innermost, this);
};

}  // namespace
}  // namespace sennit::runtime

void sennit::detail::record_repeat(std::int64_t count, FunctionRef<void()> body, Location where) {
  using runtime::OpenRepeat;
  const Source source{"repeat", {}, where};
  runtime::Recorder::check_may_record(source);
  if (count < 0) fail(source, "the number of passes, {}, is negative", count);
  if (OpenRepeat* outer = OpenRepeat::current()) return outer->make_passes(source, count, body);
  OpenRepeat repeat(source);
  try {
    repeat.make_passes(source, count, body);
  } catch (...) {
    repeat.finish();  // the earlier passes stay, as they would after a `for`
    throw;
  }
  repeat.finish();
}
