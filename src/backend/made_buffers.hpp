// The memory of the buffers that passes have made, which no recording holds.
#pragma once

#include "backend/names.hpp"
#include "support/storage.hpp"

namespace sennit::backend {

class MadeBuffers {
 public:
  using Storage = detail::Storage;
  /// The schedule must outlive it.
  explicit MadeBuffers(const Schedule& schedule);

  [[nodiscard]] bool empty() const { return storages_.empty(); }
  /// Null unless a pass made the buffer.
  [[nodiscard]] Storage* find(int buffer) const {
    return schedule_.is_made(buffer) ? storages_[buffer - schedule_.first_made].get() : nullptr;
  }
  /// Of a buffer that is made, or else recorded.
  [[nodiscard]] Storage& storage_of(int buffer, const auto& recording) const {
    Storage* made = find(buffer);
    return made ? *made : recording.slots()[buffer].storage();
  }
  /// `recorded` has the program's buffers. The result has all, with null for streams and events.
  [[nodiscard]] std::vector<Storage*> after(std::vector<Storage*> recorded) const;

  /// Tells each inspector whether what it reads has changed since it last ran: see passes::Memo.
  void before_run(const graph::Program& program, detail::FunctionRef<Storage&(int)> recorded);
  /// Has every inspector run again.
  void forget_verdicts();
  /// Returns whether it gave up any memory, and so whether the schedule must be bound again.
  bool after_run(bool has_failed);

 private:
  struct Seen {
    Hash inputs;
    bool is_inspected = false;
  };

  [[nodiscard]] detail::StorageRef make(int buffer) const;
  void set(int flag, bool value) const;

  const Schedule& schedule_;
  std::vector<detail::StorageRef> storages_;
  std::vector<Seen> seen_;  // by memo
};

}  // namespace sennit::backend
