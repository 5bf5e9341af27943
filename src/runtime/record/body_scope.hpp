// The body of a capture, a repeat_while, a run_if or the like, while it is being recorded.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "runtime/record/recording.hpp"
#include "runtime/record/wrapped_watch.hpp"

namespace sennit::runtime {

struct BodyChecks {
  bool watches_wrapped = false;  // for the program's own writes
  bool may_rebind = false;       // handles from outside it
};

class BodyScope {
 public:
  /// Calls `body`, and returns what it recorded.
  static Recording record(const Source& source, detail::FunctionRef<void()> body,
                          BodyChecks checks = {});

  /// Discards an open scope, at once if it is this thread's, or else when its thread next records.
  struct Discard {
    void operator()(BodyScope* scope) const;
  };
  using Owned = std::unique_ptr<BodyScope, Discard>;
  static Owned open(const Source& source, bool by_builder);
  /// Throws if the body is incomplete or inconsistent.
  Recording finish();
  [[nodiscard]] bool is_on_this_thread() const { return find(serial_) != nullptr; }
  /// Among this thread's open scopes; null if none has that serial.
  static BodyScope* find(std::uint64_t serial);
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  /// On this thread; null outside any body.
  static BodyScope* innermost() { return innermost_scope ? innermost_alive() : nullptr; }
  /// Of those that a builder opened.
  static BodyScope* innermost_opened();
  /// Greater for bodies begun later; 0 outside any.
  static std::uint64_t current_serial();

  static void note_assignment(const detail::Handle& handle, std::uint64_t born_in,
                              const detail::Handle& value);
  static void note_destruction(const detail::Handle& handle, std::uint64_t born_in);
  /// One made where an outside handle has just been destroyed, as by `emplace`, is assigned to.
  static void note_construction(const detail::Handle& handle);

  /// But one that has just been copied to the heap and then destroyed has moved, as in a growing
  /// vector, and what is later made in its place is a stranger.
  static void note_copy(const detail::Handle& from, const detail::Handle& to);

  [[nodiscard]] const Source& source() const { return source_; }
  Recording& recording() { return recording_; }
  /// Adds work, by calling `change(recording())`.
  void add(detail::FunctionRef<void(Recording&)> change);

  std::vector<int> forks;      // streams that are yet to be joined
  std::vector<int> suspended;  // streams that become current again
  int last_event = 0;          // the latest token that an Event names
  std::optional<Source> open_repeat;

  BodyScope(const BodyScope&) = delete;
  BodyScope& operator=(const BodyScope&) = delete;

 private:
  /// What a handle from outside the body named before it, and whether it now names something else.
  struct Rebinding {
    detail::StorageRef storage;
    ir::Layout layout;
    bool differs = false;

    void compare_with(const detail::Handle& now) {
      differs = now.storage() && (now.storage() != storage.get() || now.layout() != layout);
    }
  };

  static inline thread_local BodyScope* innermost_scope = nullptr;

  static BodyScope* innermost_alive();
  BodyScope(Source source, BodyChecks checks);
  ~BodyScope();
  void check_rebindings() const;

  Source source_;
  bool may_rebind_;
  std::unique_ptr<WrappedWatch> watch_;
  bool opened_ = false;
  std::atomic<bool> discarded_{false};
  BodyScope* outer_ = innermost_scope;
  std::uint64_t serial_;
  Recording recording_{true};
  /// Empty for a handle that was empty.
  std::unordered_map<const detail::Handle*, std::optional<Rebinding>> assigned_;
  std::pair<const detail::Handle*, std::optional<Rebinding>> destroyed_;
};

/// Records the body of a `repeat_while`, a `run_if` or a case. The first time at each call site it
/// calls the body again, several times if it `repeats`, and throws if that shows a change to host
/// state.
Recording record_control_body(const Source& source, const detail::ControlBody& body, bool repeats);

/// After a `repeat_while` has run: throws if its callbacks have changed a host value that its loops
/// were recorded with.
void check_after_callbacks(const Source& source, const detail::ControlBody& body,
                           const Recording& recorded);

}  // namespace sennit::runtime
