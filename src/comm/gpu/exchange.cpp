#include "comm/gpu/exchange.hpp"

#include <algorithm>

#include "backend/cuda/driver/device_memory.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "comm/gpu/connection.hpp"

namespace sennit::comm::gpu {
namespace {

constexpr std::size_t most_held = 1024;
constexpr std::int64_t most_bytes_held = std::int64_t{1} << 30;

}  // namespace

struct Exchange::Part {
  [[nodiscard]] const Message::Call& call() const { return head.call(); }
  [[nodiscard]] DeviceView view() const { return {first, &layout}; }
  [[nodiscard]] Stretch all() const { return {0, view().bytes()}; }

  Message head;
  Address first;
  ir::Layout layout;
  cuda::DeviceMemory copy;  // packed
  Bytes on_host;
  std::int64_t number = 0;                // on its line
  std::shared_ptr<Operation> carried_by;  // null if it goes through the host
};

Exchange::Exchange(Connection& connection) : connection_(connection), offers_(connection.group) {}

std::shared_ptr<Exchange::Part> Exchange::add(const Message::Call& call, Address first,
                                              const ir::Layout& layout) {
  if (operation_ && (held_.size() >= most_held || operation_->bytes_kept >= most_bytes_held))
    close();
  Lock lock = connection_.group.enter(call.source);
  auto part = std::make_shared<Part>(Part{Message(call), first, layout});
  if (!operation_) operation_ = connection_.begin(lock, call.source, part->head.describe());
  operation_->kept.push_back(part);
  if (const std::int64_t bytes = part->view().bytes();
      bytes > 0 && (call.sends || !is_packed(layout))) {
    part->copy = cuda::DeviceMemory(bytes);
    operation_->bytes_kept += bytes;
  }
  if (call.sends) pack(part->view(), part->copy.address(), part->all(), cuda::this_stream());
  Connection::mark_ready(*operation_);
  return held_.emplace_back(std::move(part));
}

void Exchange::forget() {
  held_.clear();
  operation_.reset();
}

void Exchange::close() {
  if (!operation_) return;
  const Parts parts = std::exchange(held_, {});
  try {
    run(parts, std::exchange(operation_, nullptr));
  } catch (const std::exception& error) {
    connection_.group.abandon(error.what());  // the transfers that these were have returned
    throw;
  }
}

std::map<int, std::uint64_t> Exchange::offers_for(const Parts& parts) {
  CommunicatorState& group = connection_.group;
  const Lock lock = group.enter(parts.front()->call().source);
  const int self = group.wiring.rank;
  std::map<Line, std::int64_t> numbers;
  std::map<int, std::uint64_t> digests;
  std::set<int> receivers, senders;
  for (const auto& part : parts) {
    const Message::Call& call = part->call();
    if (call.peer == self) continue;
    const Line line = part->head.line();
    part->number = ++numbers.try_emplace(line, group.mailbox.begun_on(line)).first->second;
    digests[call.peer] +=
        mix(connection_.identity, call.sends ? self : call.peer, call.tag, part->number,
            call.layout.type, call.layout.parts, call.layout.size());
    (call.sends ? receivers : senders).insert(call.peer);
  }
  if (receivers.empty() || senders.empty()) return {};
  if (!offers_.may_hold_one_way())
    std::erase_if(digests, [&](const auto& entry) { return !senders.contains(entry.first); });
  return digests;
}

void Exchange::run(const Parts& parts, const std::shared_ptr<Operation>& operation) {
  if (parts.empty()) return;
  const std::map<int, std::uint64_t> offers = offers_for(parts);
  for (const auto& part : parts) {
    if (part->call().sends && !offers.contains(part->call().peer))
      send_through_host(*part, *operation);
  }
  for (const auto& part : parts) {
    if (!part->call().sends)
      part->head.start(std::array{part->on_host.at_least(part->view().bytes())}, {});
  }
  const std::set<int> agreed = offers_.settle(operation->source, offers, [&](int peer) {
    return std::ranges::any_of(parts, [&](const auto& part) {
      return !part->call().sends && part->call().peer == peer && part->head.has_been_announced();
    });
  });
  Parts carried;
  std::ranges::copy_if(parts, std::back_inserter(carried),
                       [&](const auto& part) { return agreed.contains(part->call().peer); });
  enqueue(std::move(carried), operation);
  for (const auto& part : parts) {
    if (!part->call().sends || !offers.contains(part->call().peer)) continue;
    if (part->carried_by) {
      part->head.start(std::array{part->on_host.data()}, {});
    } else {
      send_through_host(*part, *operation);
    }
  }
}

void Exchange::enqueue(Parts carried, const std::shared_ptr<Operation>& operation) const {
  // NCCL knows no tags, and pairs two ranks' messages in order.
  std::ranges::sort(carried, {},
                    [](const auto& part) { return std::pair(part->head.line(), part->number); });
  std::vector<Passage> passages;
  for (const auto& part : carried) {
    part->head.carry_no_data();
    part->carried_by = operation;
    passages.push_back({part->call().sends, part->call().peer,
                        part->copy.address() != 0 ? part->copy.address() : part->first,
                        part->view().bytes()});
  }
  Lock lock = connection_.group.enter(operation->source);
  connection_.enqueue(operation, [&] {
    connection_.pass(lock, operation->source, passages, connection_.stream());
    for (const auto& part : carried) {
      if (!part->call().sends && part->copy.address() != 0)
        unpack(part->copy.address(), part->view(), part->all(), connection_.stream());
    }
  });
}

void Exchange::send_through_host(Part& part, const Operation& operation) const {
  const std::int64_t bytes = part.view().bytes();
  std::byte* const data = part.on_host.at_least(bytes);
  if (bytes > 0) {
    const cuda::InContext device;
    const api::Stream stream = connection_.stream();
    Lock lock = connection_.group.enter(part.call().source);
    connection_.let_begin(operation);
    connection_.drain(lock);  // the copy would block in the driver, deaf to the other ranks
    device->check(device->download(data, part.copy.address(), bytes, stream), "fetch a message");
    device->check(device->synchronise(stream), "fetch a message");
  }
  part.head.start(std::array{data}, {});
}

void Exchange::wait(const std::shared_ptr<Part>& part) {
  if (std::ranges::count(held_, part) > 0) close();
  const Source& source = part->call().source;
  part->head.wait();
  if (part->carried_by) return Connection::order_after(*part->carried_by);
  const std::int64_t bytes = part->view().bytes();
  if (bytes == 0) return;
  Lock lock = connection_.group.enter(source);
  connection_.drain(lock);
  const auto upload = connection_.begin(lock, source, part->head.describe());
  upload->kept.push_back(part);
  connection_.enqueue(upload, [&] {
    const cuda::InContext device;
    const Address to = part->copy.address() != 0 ? part->copy.address() : part->first;
    device->check(device->upload(to, part->on_host.data(), bytes, connection_.stream()),
                  "deliver a message");
    if (to != part->first) unpack(to, part->view(), part->all(), connection_.stream());
  });
  Connection::order_after(*upload);
}

}  // namespace sennit::comm::gpu
