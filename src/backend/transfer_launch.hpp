#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend {

/// A transfer, or its start or its wait. It follows buffers that rotate by itself.
class TransferLaunch final : public Executable {
 public:
  TransferLaunch(const TransferStep& launch, Meters* meters);

  void bind(const Arguments& arguments) override;
  void run() override;
  void run(std::int64_t ready_bytes);
  void release(std::int64_t ready_bytes) const { transfer_->release(ready_bytes); }

 private:
  void drive(std::int64_t ready_bytes);

  const TransferStep& launch_;
  Probe probe_;
  graph::Transfer* transfer_ = nullptr;
  std::span<std::byte*> addresses_;
  std::vector<std::byte*> views_;
};

}  // namespace sennit::backend
