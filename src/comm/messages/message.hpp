// A send or a receive.
#pragma once

#include <tuple>

#include "comm/communicator_state.hpp"

namespace sennit::comm {

/// Its views are the data and then, if it is `counted`, an int64_t: how many elements to send, or
/// how many came.
class Message final : public graph::Transfer {
 public:
  struct Call {
    CommunicatorRef group;
    Source source;
    bool sends = false;
    bool counted = false;
    int peer = 0;
    int tag = 0;
    ir::Layout layout;
    bool in_loop = false;  // see LoopStamp
  };

  explicit Message(Call call) : call_(std::move(call)) {}

  [[nodiscard]] std::shared_ptr<const graph::TransferFacts> facts() const;
  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<Message>(call_);
  }
  [[nodiscard]] graph::RankGroup& rank_group() const override { return *call_.group; }
  [[nodiscard]] bool does_same_as(const Transfer& other) const override {
    const auto* message = dynamic_cast<const Message*>(&other);
    const auto facts = [](const Call& call) {
      return std::tie(call.group, call.sends, call.counted, call.peer, call.tag, call.layout,
                      call.in_loop);
    };
    return message && facts(call_) == facts(message->call_);
  }
  void start(std::span<std::byte* const> views, Starting how) override;
  void release(std::int64_t /*ready_bytes*/) override {}
  void wait() override;

  /// In place of `start`: waits to hear how many elements are coming, and asks `make` for a place.
  void start_when_announced(detail::FunctionRef<Elements(std::int64_t)> make);

  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] Line line() const { return {call_.sends, call_.peer, call_.tag}; }
  void place_in_loop() { call_.in_loop = true; }
  /// Its data travels by other means. For a receive, that may be said after it has started.
  void carry_no_data() { carries_data_ = false; }
  /// Of a receive that has started.
  [[nodiscard]] bool has_been_announced() const {
    return incoming_.state != Incoming::State::Expected;
  }
  /// "100 double to rank 1, tag 7"
  [[nodiscard]] std::string describe() const;

 private:
  void expect(std::optional<Elements> to);
  void wait_for(Lock& lock, Incoming::State state);

  Call call_;
  Incoming incoming_;
  std::byte* count_ = nullptr;
  bool is_in_flight_ = false;
  bool carries_data_ = true;
};

/// Checks the call, then records or runs it. Its tag may be one of Sennit's own.
void submit_message(const CommunicatorRef& group, const Source& source,
                    const detail::MessageCall& call);

}  // namespace sennit::comm
