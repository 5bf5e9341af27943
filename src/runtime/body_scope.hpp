// The body of a capture, repeat, repeat_while or run_if, while it is being called.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "runtime/recording.hpp"

namespace sennit::runtime {

class BodyScope {
 public:
  /// Calls `body`, and returns what it recorded.
  static Recording record(const Source& source, detail::FunctionRef<void()> body);

  /// On this thread; null outside any body.
  static BodyScope* innermost();
  /// Greater for bodies begun later; 0 outside any.
  static std::uint64_t current_serial();

  static void note_assignment(const detail::Handle& handle, std::uint64_t born_in,
                              const detail::Handle& value);
  static void note_destruction(const detail::Handle& handle, std::uint64_t born_in);
  /// One made where an outside handle has just been destroyed, as by `emplace`, is assigned to.
  static void note_construction(const detail::Handle& handle);

  [[nodiscard]] const Source& source() const { return source_; }
  Recording& recording() { return recording_; }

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

  explicit BodyScope(const Source& source);
  ~BodyScope();
  void check_rebindings() const;

  const Source& source_;
  BodyScope* outer_;
  std::uint64_t serial_;
  Recording recording_{true};
  /// Empty for a handle that was empty.
  std::unordered_map<const detail::Handle*, std::optional<Rebinding>> assigned_;
  std::pair<const detail::Handle*, std::optional<Rebinding>> destroyed_;
};

}  // namespace sennit::runtime
