// Transfers as the CUDA backend records them. All share one lane, so they start in program order:
// a start may then wait for other ranks' hosts, as it would with no overlap at all.
#pragma once

#include <functional>
#include <typeinfo>

#include "comm/collectives/collective.hpp"
#include "comm/gpu/libraries.hpp"
#include "comm/messages/message.hpp"

namespace sennit::comm::gpu {

/// Each holds a transfer that does the host's part, and is what the ranks compare.
class Wrapper : public graph::Transfer {
 public:
  explicit Wrapper(std::shared_ptr<Transfer> on_host) : on_host_(std::move(on_host)) {}

  [[nodiscard]] graph::RankGroup& rank_group() const override { return on_host_->rank_group(); }
  [[nodiscard]] bool does_same_as(const Transfer& other) const override {
    return typeid(*this) == typeid(other) &&
           on_host_->does_same_as(static_cast<const Wrapper&>(other).on_host());
  }
  void release(std::int64_t /*ready_bytes*/) override {}
  [[nodiscard]] Transfer& on_host() const { return *on_host_; }

 private:
  std::shared_ptr<Transfer> on_host_;
};

/// Null unless `transfer`, or what it wraps, is a `T`.
template <class T, class AnyTransfer>
T* as(AnyTransfer* transfer) {
  const auto* wrapper = dynamic_cast<const Wrapper*>(transfer);
  return dynamic_cast<T*>(wrapper ? &wrapper->on_host() : transfer);
}

/// Of work on a connection's stream.
std::shared_ptr<const graph::TransferFacts> facts_on_gpu(graph::TransferFacts facts,
                                                         std::int64_t bytes);

/// Runs `made` on the host's copies of its views. `why` may be empty if it moves no data.
graph::RankGroup::Made staged(const graph::RankGroup::Made& made, std::string_view why);
/// For a holder of the lock.
graph::RankGroup::Made make_collective(const CommunicatorRef& group, const Request& request);
graph::RankGroup::Made make_message(Message::Call call);

/// Gives so many bytes on the GPU, which last as long as the work does.
using ScratchSource = detail::FunctionRef<Address(std::int64_t)>;
using CapturedCollective =
    std::function<void(Lock&, std::span<std::byte* const> views, api::Stream, ScratchSource)>;
/// What puts its calls on a stream. Empty unless they are NCCL's.
CapturedCollective capture_collective(const graph::Transfer& transfer);
/// How its elements lie. Null unless it is a message that NCCL could carry.
const ir::Layout* layout_on_gpu(const graph::Transfer& transfer);

}  // namespace sennit::comm::gpu
