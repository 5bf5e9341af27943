// Repeats the reads of Python's objects that a recording rests on, and checks what they give.
#pragma once

#include "bindings.hpp"

namespace sennit::python {

/// The first two are a call's positional and named arguments. Each step adds one.
using Registers = std::vector<nb::object>;

inline const nb::object& at(const Registers& registers, PyObject* number) {
  return registers[PyLong_AsSsize_t(number)];
}

/// `a` is a register, unless it says otherwise.
enum class Read : std::uint8_t {
  Constant,   // `a` is the value
  Global,     // `a` is a dict, and `b` a key; MISSING if it has none
  Item,       // of a tuple or a list, at `b`
  Attribute,  // named `b`; MISSING if there is none
  Cell,       // of a function's closure, at `b`; MISSING if it is empty
  Type,
  Length,
  Call,       // `a` is a function, and `b` the registers of its arguments
  Identical,  // to register `b`
  Layout,     // whether it is a plain NumPy array, whose layout and dtype are the two in `b`
  Function,   // whether its code, globals and number of attributes are the three in `b`
};

/// It holds no reference, so that Python's collector sees them all: its owner keeps the tuples.
class Steps {
 public:
  /// Each is `(read, a, b)`, or `(read, a, b, expected)`. `sennit._tracing.reads` writes them.
  explicit Steps(const nb::tuple& steps);

  [[nodiscard]] std::size_t size() const { return steps_.size(); }
  /// Whether each gives what it should. If one does not, it adds no register.
  bool run(Registers& registers) const;

 private:
  struct Step {
    Read read;
    PyObject *a, *b, *expected;
    Py_ssize_t first, second;  // `a` and `b`, if they are ints
  };

  static PyObject* value_of(const Step& step, const Registers& registers);

  std::vector<Step> steps_;
  int backend_ = detail::backend_code();  // which the recording rests on too
};

}  // namespace sennit::python
