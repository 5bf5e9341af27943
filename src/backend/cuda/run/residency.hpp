// Where one schedule's buffers are, during its runs.
//
// A buffer stays on the GPU between runs, in its storage's Mirror. But the program may look at
// wrapped or pinned memory without asking, so that gets a *shadow*, which lasts for one run. So
// does memory that other code holds on the GPU, which its shadow uses in place.
#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/run/mirror.hpp"
#include "backend/executable.hpp"

namespace sennit::backend::cuda {

/// The elements of a buffer that must be copied for a shadow. Neither list repeats a layout.
struct ElementsUsed {
  /// Whether a gap may hold a page that cannot be read, and is too long to be worth copying.
  [[nodiscard]] bool is_sparse() const;

  std::vector<ir::Layout> views;
  /// By kernels and transfers on the GPU: the very elements where that is known, or else the view.
  std::vector<ir::Layout> written;
};

/// By buffer.
std::vector<ElementsUsed> elements_used(const Schedule& schedule);

class Residency final : public Memory {
 public:
  explicit Residency(const Schedule& schedule);

  static Residency& of(const Arguments& arguments) {
    return static_cast<Residency&>(*arguments.memory);
  }

  void bind(std::vector<detail::Storage*> storages) override;
  std::byte* host_address(int buffer) override;
  void begin() override;
  void finish() override;
  void prefetch(int buffer) override {
    (*this)[buffer].give_to_device(std::array{ir::Interval{0, schedule_.buffers[buffer].bytes}});
  }

  /// Allocates if need be.
  api::Address address(int buffer);
  Mirror& operator[](int buffer);

  /// Each buffer takes the memory that buffer `from[buffer]` has.
  void permute(std::vector<int> from);

 private:
  struct Entry {
    Mirror* mirror = nullptr;  // found on first use
    std::unique_ptr<Mirror> shadow;
    // For a buffer that is in place on the GPU.
    bool is_used_on_host = false;
    std::unique_ptr<Allocation> host_memory;
    std::byte* host = nullptr;
  };

  const ElementsUsed& elements_of(int buffer);
  [[nodiscard]] bool is_shadowed(int buffer) const;
  [[nodiscard]] api::Address home_on_gpu(int buffer) const;
  void prepare_shadow(int buffer);
  void claim_from_other_gpus();
  void bring_home_on_gpu(int buffer);
  void drop_shadows() noexcept;

  const Schedule& schedule_;
  std::vector<int> memories_;  // the buffers whose memory is used
  std::vector<detail::Storage*> storages_;
  std::vector<Entry> entries_;
  std::vector<ElementsUsed> elements_;  // found when a shadow first needs them
};

}  // namespace sennit::backend::cuda
