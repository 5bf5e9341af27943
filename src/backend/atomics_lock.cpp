#include "backend/atomics_lock.hpp"

#include <mutex>

namespace sennit::backend {
namespace {

/// Wrapped views may overlap at any offset, so no address would do to choose among several locks.
class Locked final : public Executable {
 public:
  explicit Locked(std::unique_ptr<Executable> inner) : inner_(std::move(inner)) {}

  void bind(const Arguments& arguments) override { inner_->bind(arguments); }
  void run() override {
    static auto* const mutex = new std::mutex;
    const std::lock_guard lock(*mutex);
    inner_->run();
  }

 private:
  std::unique_ptr<Executable> inner_;
};

}  // namespace

std::unique_ptr<Executable> with_atomics_lock(const passes::Launch& launch,
                                              std::unique_ptr<Executable> inner) {
  return launch.kernel.has(ir::Kind::Atomic) ? std::make_unique<Locked>(std::move(inner))
                                             : std::move(inner);
}

}  // namespace sennit::backend
