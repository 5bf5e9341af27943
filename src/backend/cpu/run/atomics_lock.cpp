#include "backend/cpu/run/executables.hpp"

#include <mutex>

#include "sennit/detail/fork.hpp"

namespace sennit::backend::cpu {
namespace {

std::mutex atomics_mutex;
const detail::InChild unlocks_atomics([] { std::construct_at(&atomics_mutex); });

/// Wrapped views may overlap at any offset, so no address would do to choose among several locks.
class Locked final : public Executable {
 public:
  explicit Locked(Ready inner) : inner_(std::move(inner)) {}

  void bind(const Arguments& arguments) override { inner_->bind(arguments); }
  void run() override {
    const std::lock_guard lock(atomics_mutex);
    inner_->run();
  }

 private:
  Ready inner_;
};

}  // namespace

Ready with_atomics_lock(const passes::KernelStep& launch, Ready inner) {
  return launch.kernel.has(ir::Kind::Atomic) ? std::make_unique<Locked>(std::move(inner))
                                             : std::move(inner);
}

}  // namespace sennit::backend::cpu
