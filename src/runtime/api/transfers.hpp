// How transfers enter the runtime: recorded like any call, or run at once.
#pragma once

#include <span>

#include "graph/transfer.hpp"
#include "runtime/record/recording.hpp"
#include "sennit/detail/handle.hpp"

namespace sennit::runtime {

struct TransferUse {
  enum class Kind : std::uint8_t { Read, Change, Overwrite };

  const detail::Handle* view;
  Kind kind;
};

/// Whether a transfer made now is recorded. Throws where none may be made.
bool records_transfers(const Source& source);

/// Whether the body of a capture or a repetition is being recorded.
bool is_in_body();

/// For a call that cannot be recorded.
void check_may_look(const Source& source);

/// The last use is of a value that stands for the communicator, and keeps its transfers in order.
void record_transfer(const Source& source, std::span<const TransferUse> uses,
                     graph::RankGroup::Made made);

/// The same, but it has run when this returns. Its views stay wherever the backend keeps them.
void run_transfer(const Source& source, std::span<const TransferUse> uses,
                  graph::RankGroup::Made made);

/// Runs pending work, and gives each use's first element.
void look_for_transfer(const Source& source, std::span<const TransferUse> uses,
                       std::byte** addresses);
/// After that transfer: what it should have written holds no result.
void spoil(std::span<const TransferUse> uses, const std::string& cause);

/// Has the ranks that communicate in the repetition that has just been added check that they made
/// the same number of `passes`.
void add_checks_of_passes(Recording& recording, const Source& source, const detail::Handle& passes);

/// A view of `bytes` at `memory`, which `owner` keeps alive. It is not wrapped: nobody else looks.
detail::Handle adopt_memory(const detail::Label& label, const ir::Layout& layout, std::byte* memory,
                            std::shared_ptr<const void> owner);
/// A value for `record_transfer`'s last use.
detail::Handle make_communicator_token();

}  // namespace sennit::runtime
