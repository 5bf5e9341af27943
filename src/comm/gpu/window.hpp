// Memory of one size and layout on each of a node's GPUs, which all of them have mapped.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "comm/communicator_state.hpp"
#include "comm/gpu/libraries.hpp"

namespace sennit::comm::gpu {

class Window {
 public:
  /// Flags, then packets, then plain cells: each keeps its place whatever the plan or the size, so
  /// that no old data is ever taken for a flag.
  static constexpr std::int64_t packets_at = 256 << 10;
  static constexpr std::int64_t plain_at = 8 << 20;
  static constexpr std::int64_t bytes = 32 << 20;

  /// Collective, and takes the lock. It is all zeros. On all ranks or none, the result is null and
  /// `why_not` is set.
  static std::unique_ptr<Window> make(CommunicatorState& group, const Source& source,
                                      bool with_multicast, std::string& why_not);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  std::vector<Address> by_rank;
  Address multicast = 0;
  volatile std::uint64_t* alarm = nullptr;  // on the host; kernels give up once it is not 0
  Address alarm_on_device = 0;
  std::uint64_t epoch = 0;  // of the last launch

 private:
  class Maker;

  Window() = default;

  std::vector<std::function<void()>> undo_;
};

}  // namespace sennit::comm::gpu
