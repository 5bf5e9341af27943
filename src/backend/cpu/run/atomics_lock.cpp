#include "backend/cpu/run/executables.hpp"

#include <condition_variable>
#include <mutex>

#include "support/process/fork.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cpu {
namespace {

class Locked;

/// The kernels with atomics that are running.
struct Running {
  std::mutex mutex;
  std::condition_variable one_has_ended;
  std::vector<const Locked*> kernels;
};

Running* running = new Running;  // NOLINT(bugprone-throwing-static-initialization)
void forget_running() { running = new Running; }
const detail::InChild forgets_running(forget_running);

/// Locks ranges of addresses rather than buffers, since wrapped views may overlap at any offset.
class Locked final : public Executable {
 public:
  Locked(const KernelStep& launch, Ready inner) : inner_(std::move(inner)) {
    for (const Instr& instr : launch.kernel.body) {
      if (instr.kind == Kind::Atomic && std::ranges::count(views_, launch.views[instr.imm]) == 0)
        views_.push_back(launch.views[instr.imm]);
    }
  }

  void bind(const Arguments& arguments) override {
    bytes_.clear();
    for (const auto& [buffer, layout] : views_) {
      const auto base = std::bit_cast<std::int64_t>(arguments.addresses[buffer]);
      const auto [lo, hi] = ir::bytes_of(layout);
      bytes_.push_back({base + lo, base + hi});
    }
    inner_->bind(arguments);
  }

  void run() override {
    Running& all = *running;
    std::unique_lock lock(all.mutex);
    const auto meets = [&](const Locked* other) {
      return std::ranges::find_first_of(bytes_, other->bytes_, &ir::Interval::overlaps) !=
             bytes_.end();
    };
    all.one_has_ended.wait(lock, [&] { return std::ranges::none_of(all.kernels, meets); });
    all.kernels.push_back(this);
    lock.unlock();
    FirstException failure;
    failure.attempt([&] { inner_->run(); });
    lock.lock();
    std::erase(all.kernels, this);
    all.one_has_ended.notify_all();
    failure.rethrow();
  }

 private:
  Ready inner_;
  std::vector<ir::ViewBinding> views_;
  std::vector<ir::Interval> bytes_;  // by view: its addresses
};

}  // namespace

Ready with_atomics_lock(const KernelStep& launch, Ready inner) {
  return launch.kernel.has(Kind::Atomic) ? std::make_unique<Locked>(launch, std::move(inner))
                                         : std::move(inner);
}

}  // namespace sennit::backend::cpu
