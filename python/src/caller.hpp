// The user's Python line, for errors that name it.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <unordered_set>

#include "support/for_bindings.hpp"

namespace sennit::python {

/// A copy of `text` that lasts as long as the process, as a Location's file must. Needs the GIL.
inline const char* lasting(std::string_view text) {
  static auto* const texts = new std::unordered_set<std::string>;
  return texts->emplace(text).first->c_str();
}

/// The line being walked, or else the innermost frame that is not the package's own. Needs the GIL.
inline detail::Location caller() {
  namespace nb = nanobind;
  if (const detail::Location& walked = detail::line_being_walked(); walked.file) return walked;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame.is_valid() && !frame.is_none()) {
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object globals = frame.attr("f_globals");
    PyObject* module = PyDict_GetItemString(globals.ptr(), "__name__");
    const std::string_view name =
        module && PyUnicode_Check(module) ? nb::borrow<nb::str>(module).c_str() : "";
    if (name != "sennit" && !name.starts_with("sennit.") && name != "contextlib" &&
        !name.starts_with("numpy.")) {
      const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
      const nb::str file(code.attr("co_filename"));
      return detail::Location(lasting(file.c_str()), PyFrame_GetLineNumber(raw));
    }
    frame = frame.attr("f_back");
  }
  return detail::Location(nullptr, 0);
}

}  // namespace sennit::python
