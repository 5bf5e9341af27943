// The code of a guard.
#pragma once

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>

namespace sennit::plain {

/// The bytes between two addresses, which may be in either order.
struct Span {
  llvm::Value* first;
  llvm::Value* last;
  std::int64_t first_offset = 0;
  std::int64_t last_offset = 0;
  bool writes = false;
};

/// What to do before an instruction, if loops are pending.
struct Guard {
  llvm::SmallVector<Span, 2> spans;
  llvm::SmallVector<llvm::Value*, 2> strings;  // whose characters are about to be used
  bool flushes = false;
  bool checks_target = false;  // of a call or a return: flush if that is not guarded code
};

class GuardWriter {
 public:
  explicit GuardWriter(llvm::Module& module) : module_(module), out_(module.getContext()) {}

  void write(llvm::Function& function, const llvm::MapVector<llvm::Instruction*, Guard>& guards);

 private:
  void write(llvm::Instruction& before, const Guard& guard);
  llvm::Value* word(llvm::IRBuilder<>& out, int place);
  void touch(llvm::Value* first, llvm::Value* last, bool writes);
  void flush_unless_guarded(llvm::Value* code);
  void call_if(llvm::Value* condition, const char* name, llvm::ArrayRef<llvm::Value*> arguments);
  void call(const char* name, llvm::ArrayRef<llvm::Value*> arguments);
  void define(llvm::Function& helper);

  llvm::Module& module_;
  llvm::IRBuilder<> out_;
};

}  // namespace sennit::plain
