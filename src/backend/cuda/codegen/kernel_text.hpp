// A kernel as CUDA C++, and where each word of its arguments comes from.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/constants.hpp"
#include "backend/cuda/driver/api.hpp"
#include "backend/names.hpp"

namespace sennit::backend::cuda {

struct Word {
  enum class Kind : std::uint8_t {
    Value,
    Buffer,     // its address, plus `value`
    Number,     // of the program's
    Scratch,    // the batch's, plus `value`
    Condition,  // the handle of a conditional node
  };

  Kind kind = Kind::Value;
  int index = 0;
  std::int64_t value = 0;

  static Word of(std::int64_t value) { return {.value = value}; }
  static Word in_scratch(std::int64_t offset) { return {Kind::Scratch, 0, offset}; }
};

/// Each starts on a word, and a short one lies at the start of its own.
struct Parameters {
  void add(const std::vector<Word>& value) {
    starts.push_back(words.size());
    words.insert(words.end(), value.begin(), value.end());
  }

  std::vector<Word> words;
  std::vector<std::size_t> starts;
};

struct KernelText {
  /// A parameter, or a part of one, that is compiled as a constant until it is seen to change.
  struct Number {
    std::string name;
    ir::Type type;
    Word source;  // one of the program's numbers, or a plain value such as an extent
  };

  /// `declaration` ends with a space and the name.
  void add_parameter(std::string declaration, const std::vector<Word>& value) {
    declarations.push_back(std::move(declaration));
    parameters.add(value);
  }
  /// Such a body must not look at its place in the grid: merged, it runs on any thread of any grid.
  [[nodiscard]] bool has_one_thread() const { return dimensions.block[0] == 1; }
  /// `constants` are by `numbers`. Every kernel waits before it does anything else.
  [[nodiscard]] std::string definition(std::string_view name, const Constants& constants) const;

  std::vector<std::string> declarations;
  std::string body;  // each line ends with a newline, and none is indented
  std::vector<Number> numbers;
  Parameters parameters;
  api::Dimensions dimensions;
  int merged_block = 0;         // see GpuShape
  int shared_bytes_a_warp = 0;  // that it needs there
  bool takes_epilogue = false;  // it ends with `has_result` true in one thread, if nothing failed
  bool outlives_failures = false;  // it must run even after a check has failed
};

/// What a module of such kernels starts with.
std::string_view module_preamble();

// Operations as CUDA C++ expressions, over the functions of headers/sennit_values.cuh.

std::string literal(ir::Type type, ir::Bits bits);

/// What an element is in memory, where any byte but 0 is true.
std::string_view stored_type(ir::Type type);

/// Of a Const or an Apply, whose operands are names.
std::string expression(const Instr& instr, std::span<const std::string> operands);

/// The same in 32 bits, for an Apply that `find_narrow` has found.
std::string narrow_expression(Instr instr, std::span<const std::string> operands);

/// Gives the old value. `expected` is for a compare-exchange.
std::string atomic_expression(const Instr& atomic, const std::string& element,
                              const std::string& value, const std::string& expected);

}  // namespace sennit::backend::cuda
