// Messages to and from the GPU. NCCL's send waits for its receiver, and Sennit's must not. So a
// send only copies its data, and is held with the receives round it until this rank has to wait. If
// it is to wait for a message anyway, it can afford to agree with its peers on one group of NCCL's.
// All else goes through the host. Either way each message's head does, for the checks.
#pragma once

#include "comm/gpu/kernels.hpp"
#include "comm/gpu/offers.hpp"
#include "comm/messages/message.hpp"

namespace sennit::comm::gpu {

class Connection;
struct Operation;

/// These take the lock, but for `listen` and `forget`.
class Exchange {
 public:
  struct Part;

  explicit Exchange(Connection& connection);

  /// Starts a message. `call` has the elements as one row, and `layout` as they lie.
  std::shared_ptr<Part> add(const Message::Call& call, Address first, const ir::Layout& layout);
  /// Sends what is held.
  void close();
  /// Of a receive: this thread's stream will follow it.
  void wait(const std::shared_ptr<Part>& part);

  Offers& offers() { return offers_; }
  void listen() { offers_.listen(); }
  void forget();

 private:
  using Parts = std::vector<std::shared_ptr<Part>>;

  void run(const Parts& parts, const std::shared_ptr<Operation>& operation);
  /// By peer: a digest that is equal on both if they hold the two ends of the same messages.
  std::map<int, std::uint64_t> offers_for(const Parts& parts);
  void send_through_host(Part& part, const Operation& operation) const;
  void enqueue(Parts carried, const std::shared_ptr<Operation>& operation) const;

  Connection& connection_;
  Offers offers_;
  Parts held_;  // in program order
  std::shared_ptr<Operation> operation_;
};

}  // namespace sennit::comm::gpu
