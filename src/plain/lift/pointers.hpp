// Each pointer of a body, as offsets from the objects that it may point into.
#pragma once

#include "plain/lift/values.hpp"

namespace sennit::plain {

/// In bytes.
struct Offset {
  struct Term {
    Id value;
    std::int64_t scale;
    llvm::Value* source = nullptr;  // null for a register
  };
  llvm::SmallVector<Term, 2> terms;
  std::int64_t constant = 0;

  [[nodiscard]] bool is_multiple_of(int bytes) const {
    return constant % bytes == 0 &&
           llvm::all_of(terms, [&](const Term& term) { return term.scale % bytes == 0; });
  }
};

struct Target {
  llvm::Value* root;  // a uniform pointer, a local, or one of the body's arguments
  Offset offset;
  Id condition = ir::none;  // under which this is the target; none if it is the only one
};
using Targets = llvm::SmallVector<Target, 1>;

class Pointers {
 public:
  Pointers(ir::Kernel& raw, const llvm::DataLayout& layout, Uniforms& uniforms, Values& values)
      : out_(raw), layout_(layout), uniforms_(uniforms), values_(values) {}

  Targets of(llvm::Value* pointer);
  /// What it may point into, found without translating anything.
  [[nodiscard]] llvm::SmallVector<llvm::Value*> roots_of(llvm::Value* pointer) const;
  /// In units of so many bytes. The offset must be a multiple of that.
  Id index_of(const Offset& offset, int unit);

  /// False if `instr` neither makes a pointer nor takes one.
  bool translate(llvm::Instruction& instr);

  void declare(llvm::PHINode& phi);
  void assign(llvm::PHINode& phi, llvm::Value* pointer);
  void read(llvm::PHINode& phi);

 private:
  struct Registers {
    llvm::SmallVector<llvm::Value*> roots;
    Id choice;
    Id offset;  // none if it is always zero
  };

  Targets moved(llvm::GEPOperator& address);
  Targets chosen(llvm::SelectInst& choice);
  Id address_of(llvm::Value* pointer);
  Id compare(llvm::ICmpInst& test);
  /// The value that `each` gives for whichever is the target.
  Id select(const Targets& targets, detail::FunctionRef<Id(const Target&)> each);

  ir::Builder out_;
  const llvm::DataLayout& layout_;
  Uniforms& uniforms_;
  Values& values_;
  llvm::DenseMap<const llvm::Value*, Targets> known_;
  llvm::DenseMap<const llvm::Value*, Registers> registers_;
};

}  // namespace sennit::plain
