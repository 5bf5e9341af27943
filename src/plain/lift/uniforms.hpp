// The values of a body that are the same in every iteration. They go into its host program.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/ValueMap.h>

#include <map>
#include <set>

#include "plain/lift/operations.hpp"

namespace sennit::plain {

/// A body's three parameters.
inline constexpr unsigned closure_argument = 0, indices_argument = 1, value_argument = 2;

/// `address` as a base and a constant number of bytes.
std::pair<llvm::Value*, std::int64_t> split_address(llvm::Value* address,
                                                    const llvm::DataLayout& layout);

class Uniforms {
 public:
  /// Loads are numbered from 1, and those made later are all 0. Those in `changing` may read what
  /// the loop writes.
  Uniforms(llvm::Function& body, HostProgram& program, Evaluation& evaluation,
           const std::set<int>& changing);

  /// Takes each branch that a uniform value decides, as this launch would. Then moves all uniform
  /// instructions to the start of the body.
  void specialise();

  [[nodiscard]] bool contains(const llvm::Value* value) const;
  /// Its instruction in the host program.
  Id slot_of(llvm::Value* value);
  Id slot_of_bound(int dimension, bool is_end);
  [[nodiscard]] Bits value_in(Id slot) const { return evaluation_.values[slot]; }

  /// These make the translation hold only for launches that are like this one.
  void require_between(Id slot, std::int64_t least, std::int64_t greatest);
  Bits require_same(Id slot);
  /// A wide class of values that holds the slot's.
  std::pair<std::int64_t, std::int64_t> require_class(Id slot);

  /// By slot: the numbers of its loads.
  [[nodiscard]] const std::map<Id, std::set<int>>& loads() const { return loads_; }

 private:
  bool fold_first_branch();
  bool fold_condition(llvm::Instruction& instr);
  [[nodiscard]] bool is_uniform(const llvm::Instruction& instr) const;
  Id emit(llvm::Value* value);
  Id emit_load(llvm::LoadInst& load);
  Id emit_address(llvm::GEPOperator& address);
  Id evaluated(Id slot);

  llvm::Function& body_;
  HostProgram& program_;
  Evaluation& evaluation_;
  const std::set<int>& changing_;
  ir::Builder out_{program_.code};
  /// Unrolling deletes instructions, and makes others at their addresses.
  struct ForgetsDeleted : llvm::ValueMapConfig<const llvm::Value*> {
    static constexpr bool FollowRAUW = false;  // NOLINT(readability-identifier-naming): LLVM's
  };
  llvm::ValueMap<const llvm::Value*, int, ForgetsDeleted> load_numbers_;
  llvm::DenseSet<const llvm::Value*> uniform_;
  llvm::DenseSet<const llvm::Value*> certain_;  // every iteration makes these loads
  llvm::ValueMap<const llvm::Value*, Id, ForgetsDeleted> slots_;
  std::map<Bits, Id> bounds_;
  std::map<std::tuple<Id, std::int64_t, Type>, Id> places_;
  std::map<Id, std::set<int>> loads_;
  std::set<std::tuple<Id, std::int64_t, std::int64_t>> required_;
};

}  // namespace sennit::plain
