// Compiled code by kernel: from memory, else from disk, else from the compiler.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "backend/cpu/kernel_abi.hpp"
#include "support/hash.hpp"
#include "support/process/fork.hpp"

namespace llvm::orc {
class JITDylib;
}

namespace sennit::backend::cpu {

/// An object file linked into this process, for as long as this lives.
class LoadedCode {
 public:
  LoadedCode(std::string_view object, bool has_join);
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  ~LoadedCode();

  [[nodiscard]] KernelFunction function() const { return function_; }

  [[nodiscard]] JoinFunction join() const { return join_; }

 private:
  JoinFunction join_ = nullptr;
  llvm::orc::JITDylib* library_;
  KernelFunction function_ = nullptr;
};

/// A kernel compiled with some of its host numbers as constants.
struct Variant {
  Variant(Constants compiled_in, std::string_view object, bool has_join)
      : constants(std::move(compiled_in)), code(object, has_join) {}

  Constants constants;
  LoadedCode code;
};

/// The variants of one kernel.
class KernelCode {
 public:
  static std::shared_ptr<KernelCode> of(const ir::Kernel& kernel, const CodePlan& plan);

  KernelCode(ir::Kernel kernel, CodePlan plan, Hash id)
      : kernel_(std::move(kernel)), plan_(std::move(plan)), id_(id) {}

  /// In a dump, the files of its variants begin with this.
  [[nodiscard]] std::string name() const { return "kernel-" + id_.hex().substr(0, 8); }
  /// Lives as long as this does. `name` is for the timeline.
  const Variant& variant_for(std::span<const ir::Bits> numbers, std::string_view name);

 private:
  [[nodiscard]] std::string object_for(const Constants& constants) const;

  ir::Kernel kernel_;
  CodePlan plan_;
  Hash id_;
  detail::Mutex mutex_;
  std::vector<std::unique_ptr<Variant>> variants_;
};

}  // namespace sennit::backend::cpu
