// `_core.Handle`, and what else stands for an operand in Python.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "sennit/detail/handle.hpp"
#include "sennit/detail/tracer.hpp"
#include "working.hpp"

namespace sennit::python {

using HeldHandle = Held<detail::Handle>;

/// A Ref is an int.
inline std::uint64_t packed(detail::Ref ref) { return std::bit_cast<std::uint64_t>(ref); }
inline detail::Ref unpacked(std::uint64_t ref) { return std::bit_cast<detail::Ref>(ref); }

/// From a bool, an int, a float, a Handle, or a Ref with its type. It may point into `object`.
inline detail::Operand operand_of(nb::handle object) {
  using detail::Operand;
  using detail::Type;
  Operand operand{Operand::Kind::Number, Type::I64, {0}};
  PyObject* raw = object.ptr();
  if (PyTuple_Check(raw)) {
    operand.kind = Operand::Kind::Traced;
    operand.ref = unpacked(nb::cast<std::uint64_t>(object[0]));
    operand.type = static_cast<Type>(nb::cast<int>(object[1]));
  } else if (PyFloat_Check(raw)) {
    operand.type = Type::F64;
    operand.bits = std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(raw));
  } else if (PyBool_Check(raw)) {
    operand.type = Type::Bool;
    operand.bits = raw == Py_True;
  } else if (PyLong_Check(raw)) {
    int overflow = 0;
    operand.bits = static_cast<std::uint64_t>(PyLong_AsLongLongAndOverflow(raw, &overflow));
    if (overflow != 0) {
      operand.type = Type::U64;
      operand.bits = PyLong_AsUnsignedLongLong(raw);
      if (PyErr_Occurred()) throw nb::python_error();
    }
  } else {
    operand.kind = Operand::Kind::Stored;
    operand.handle = &*nb::cast<const HeldHandle&>(object);
    operand.type = operand.handle->layout().type;
  }
  return operand;
}

template <class Objects>
std::vector<detail::Operand> operands_of(const Objects& objects) {
  std::vector<detail::Operand> operands;
  operands.reserve(objects.size());
  for (const nb::handle object : objects) operands.push_back(operand_of(object));
  return operands;
}

/// From a sequence of Handles.
inline std::vector<detail::Handle> handles_of(nb::handle objects) {
  std::vector<detail::Handle> handles;
  for (const nb::handle object : objects) handles.push_back(*nb::cast<const HeldHandle&>(object));
  return handles;
}

}  // namespace sennit::python
