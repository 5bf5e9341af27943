#include "backend/cpu/run/executables.hpp"

#include <algorithm>
#include <cstring>

#include "support/rounding.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

/// Shared out as a loop would be, so that each page is first touched by the thread that will use
/// it.
class Fill final : public Executable {
 public:
  Fill(const ir::ViewBinding& view, int threads)
      : buffer_(view.buffer), bytes_(ir::bytes_of(view.layout)), threads_(threads) {}

  void bind(const Arguments& arguments) override { data_ = arguments.addresses[buffer_]; }

  void run() override {
    const std::int64_t share = ceil_div(bytes_.hi - bytes_.lo, threads_);
    const auto fill = [&](int part) {
      const std::int64_t start = bytes_.lo + part * share;
      std::memset(data_ + start, 0, std::min(share, bytes_.hi - start));
    };
    if (threads_ == 1) {
      fill(0);
    } else {
      ThreadPool::shared().run_kernels(threads_, threads_, fill);
    }
  }

 private:
  int buffer_;
  ir::Interval bytes_;
  int threads_;
  std::byte* data_ = nullptr;
};

}  // namespace

Ready make_fill(const ir::ViewBinding& view, int threads) {
  return std::make_unique<Fill>(view, threads);
}

}  // namespace sennit::backend::cpu
