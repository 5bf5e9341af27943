#include "backend/transfer_launch.hpp"

namespace sennit::backend {

TransferLaunch::TransferLaunch(const TransferStep& launch, Meters* meters)
    : launch_(launch),
      probe_(launch.phase == Phase::Start ? "start" : "wait", launch, meters),
      views_(launch.views.size()) {}

void TransferLaunch::bind(const Arguments& arguments) {
  transfer_ = arguments.transfers[launch_.foreign.callback].get();
  addresses_ = arguments.addresses;
}

void TransferLaunch::run() {
  probe_ ? run(graph::Transfer::everything) : drive(graph::Transfer::everything);
}

void TransferLaunch::run(std::int64_t ready_bytes) {
  if (!probe_) return drive(ready_bytes);
  probe_.count(launch_.phase == Phase::Wait ? 0 : 1);
  probe_.time([&] { drive(ready_bytes); });
}

[[gnu::always_inline]] inline void TransferLaunch::drive(std::int64_t ready_bytes) {
  if (launch_.phase == Phase::Wait) return transfer_->wait();
  for (std::size_t v = 0; v < views_.size(); ++v)
    views_[v] = addresses_[launch_.views[v].buffer] + launch_.views[v].layout.offset;
  if (launch_.phase == Phase::Whole) return transfer_->start_and_wait(views_);
  transfer_->start(views_, {ready_bytes, launch_.joins_next});
}

}  // namespace sennit::backend
