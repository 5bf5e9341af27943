// What the files of sennit._collective share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <string_view>

#include "sennit/collective.hpp"

namespace sennit::python {

namespace nb = nanobind;
using namespace nb::literals;
using namespace collective;

void bind_chunks(nb::module_& m);
void bind_worker(nb::module_& m);
void bind_program(nb::module_& m);
void bind_report(nb::module_& m);
void bind_plan(nb::module_& m);

/// Text that may quote a file, and so need not be UTF-8.
inline nb::str readable(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

inline std::optional<int> unless_negative(int number) {
  return number < 0 ? std::nullopt : std::optional(number);
}

/// The enumerator, up to `last`, that plan files and reports spell as `word`.
template <class Enum>
Enum named(const char* argument, std::string_view word, Enum last) {
  std::string words;
  for (int k = 0; k <= static_cast<int>(last); ++k) {
    const std::string_view name = name_of(static_cast<Enum>(k));
    if (name == word) return static_cast<Enum>(k);
    words.append(k == 0 ? "'" : ", '").append(name).append("'");
  }
  throw nb::value_error(
      nb::str("{} must be one of {}; not {!r}").format(argument, words, word).c_str());
}

/// `call` must not touch Python.
template <class Call>
auto without_gil(const Call& call) {
  const nb::gil_scoped_release release;
  return call();
}

}  // namespace sennit::python
