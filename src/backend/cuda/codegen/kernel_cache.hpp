// Loaded code by kernel. Those that are wanted together are compiled together: much of NVRTC's time
// is for starting.
#pragma once

#include <memory>
#include <span>

#include "backend/cuda/codegen/kernel_text.hpp"

namespace sennit::backend::cuda {

/// All the variants of one text.
struct KernelCode;
struct KernelVariant;

class Kernel {
 public:
  /// `label` is for people.
  Kernel(KernelText written, std::string label);

  /// Gives each the variant that suits the program's `numbers`.
  static void load(std::span<Kernel> kernels, std::span<const ir::Bits> numbers);

  // These two need it loaded.
  [[nodiscard]] api::Function function() const;
  [[nodiscard]] std::string source() const;

  KernelText text;

 private:
  std::string label_;
  std::shared_ptr<KernelCode> code_;
  const KernelVariant* variant_ = nullptr;
};

}  // namespace sennit::backend::cuda
