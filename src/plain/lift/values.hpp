// The instruction of the kernel that stands for each number in a body.
//
// Sennit follows an index through 64-bit arithmetic, and C++ often uses `int`. So a narrow integer
// that is made from an index also gets a wide form, wherever it provably does not wrap.
#pragma once

#include "plain/lift/translation.hpp"
#include "plain/lift/uniforms.hpp"

namespace sennit::plain {

class Values {
 public:
  /// A raw trace opens with its indices.
  Values(ir::Kernel& raw, Uniforms& uniforms) : out_(raw), uniforms_(uniforms) {
    for (int d = 0; d < raw.rank; ++d) out_.index(d);
  }

  Id of(llvm::Value* value);
  /// Of an integer, extended by its sign.
  Id wide(llvm::Value* value);
  Id number(NumberSource source);
  /// It may narrow the launches that the translation holds for.
  llvm::ConstantRange range_of(llvm::Value* value);
  bool is_not_negative(llvm::Value* value) { return range_of(value).isAllNonNegative(); }

  void define(const llvm::Value* value, Id id) { ids_[value] = id; }
  void define_index(const llvm::Value* value, int dimension);
  /// `counter` is an I64, with the value's own bits. `range` is what it may be.
  void define_counter(const llvm::Value* value, Id counter, const llvm::ConstantRange& range,
                      bool is_exact);
  void translate(llvm::Instruction& operation);

  [[nodiscard]] const std::vector<NumberSource>& numbers() const { return numbers_; }

 private:
  [[nodiscard]] bool follows_index(const llvm::Value* value) const { return wide_.contains(value); }
  llvm::ConstantRange find_range(llvm::Value* value);
  bool cannot_wrap(llvm::BinaryOperator& operation);
  Id wide_form(llvm::Instruction& operation);
  Id wide_arithmetic(llvm::BinaryOperator& operation);
  Id wide_test(llvm::ICmpInst& test);

  ir::Builder out_;
  Uniforms& uniforms_;
  std::vector<NumberSource> numbers_;
  llvm::DenseMap<const llvm::Value*, Id> ids_;
  llvm::DenseMap<const llvm::Value*, Id> wide_;
  llvm::DenseMap<const llvm::Value*, int> dimensions_;
  llvm::DenseMap<const llvm::Value*, llvm::ConstantRange> ranges_;
};

}  // namespace sennit::plain
