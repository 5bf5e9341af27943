#pragma once

#include <string_view>

#include "backend/cpu/kernel_abi.hpp"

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

}  // namespace sennit::backend::cpu
