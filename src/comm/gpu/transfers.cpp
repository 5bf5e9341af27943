#include "comm/gpu/transfers.hpp"

#include "comm/gpu/connection.hpp"

namespace sennit::comm::gpu {
namespace {

constexpr std::int64_t the_lane = 0;
/// Guesses, which decide only whether a loop is worth splitting round a transfer.
constexpr std::int64_t cycles_of_latency = 30000;
constexpr std::int64_t bytes_per_cycle = 16;

class Staged final : public Wrapper {
 public:
  using Wrapper::Wrapper;

  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<Staged>(on_host().clone());
  }
  void start(std::span<std::byte* const> views, Starting /*how*/) override {
    close_exchanges();
    on_host().start(views, {});
  }
  void wait() override { on_host().wait(); }
  void start_and_wait(std::span<std::byte* const> views) override {
    close_exchanges();
    on_host().start_and_wait(views);
  }
};

class GpuMessage final : public Wrapper {
 public:
  GpuMessage(std::shared_ptr<Transfer> flat, const ir::Layout& layout)
      : Wrapper(std::move(flat)), layout_(layout) {}

  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<GpuMessage>(on_host().clone(), layout_);
  }
  void start(std::span<std::byte* const> views, Starting /*how*/) override {
    const Message::Call& call = this->call();
    close_exchanges(call.group->gpu.get());
    auto part = call.group->gpu->exchange.add(call, reinterpret_cast<Address>(views[0]), layout_);
    if (!call.sends) received_ = std::move(part);
  }
  void wait() override {
    if (const auto part = std::exchange(received_, nullptr)) call().group->gpu->exchange.wait(part);
  }
  [[nodiscard]] const ir::Layout& layout() const { return layout_; }

 private:
  [[nodiscard]] const Message::Call& call() const {
    return static_cast<const Message&>(on_host()).call();
  }

  ir::Layout layout_;
  std::shared_ptr<Exchange::Part> received_;  // while in flight
};

}  // namespace

std::shared_ptr<const graph::TransferFacts> facts_on_gpu(graph::TransferFacts facts,
                                                         std::int64_t bytes) {
  facts.lane = the_lane;
  facts.cycles = cycles_of_latency + bytes / bytes_per_cycle;
  facts.on_gpu = true;
  return std::make_shared<graph::TransferFacts>(std::move(facts));
}

graph::RankGroup::Made staged(const graph::RankGroup::Made& made, std::string_view why) {
  auto facts = std::make_shared<graph::TransferFacts>(*made.facts);
  facts->lane = the_lane;
  facts->piece_bytes = 0;
  facts->merges = false;
  if (!why.empty())
    facts->how = fmt::format("through the host, since {}{}{}", why,
                             facts->how.empty() ? "" : "; there, ", facts->how);
  return {std::make_shared<Staged>(made.transfer), facts};
}

const ir::Layout* layout_on_gpu(const graph::Transfer& transfer) {
  const auto* message = dynamic_cast<const GpuMessage*>(&transfer);
  return message ? &message->layout() : nullptr;
}

graph::RankGroup::Made make_message(Message::Call call) {
  const CommunicatorState& group = *call.group;
  if (!group.gpu || call.counted) {
    const auto message = std::make_shared<Message>(std::move(call));
    return staged({message, message->facts()},
                  group.gpu ? "the host must learn its length" : group.why_staged);
  }
  const ir::Layout layout = call.layout;
  call.layout = row_of(payload_of(layout));
  const bool is_to_self = call.peer == group.wiring.rank;
  const auto flat = std::make_shared<Message>(std::move(call));
  graph::TransferFacts facts = *flat->facts();
  facts.how = is_to_self ? "through the host, since its peer is this rank"
                         : "by NCCL if both ranks send and receive here, and else through the host";
  return {std::make_shared<GpuMessage>(flat, layout),
          facts_on_gpu(std::move(facts), payload_of(layout).bytes())};
}

}  // namespace sennit::comm::gpu
