#include "steps.hpp"

#include "guards.hpp"
#include "ndarray.hpp"

namespace sennit::python {
namespace {

/// How an array lies in memory, but not where, as words. Its dtype must be kept alive.
template <class Visit>
bool all_of_layout(const Array& array, const Visit& visit) {
  if (!visit(std::bit_cast<Py_ssize_t>(array.dtype)) ||
      !visit(array.rank | (array.flags & (writeable_flag | aligned_flag))))
    return false;
  for (int d = 0; d < array.rank; ++d) {
    if (!visit(array.shape[d]) || !visit(array.strides[d])) return false;
  }
  return true;
}

bool has_layout(PyObject* object, PyObject* wanted) {
  const char* next = PyBytes_AS_STRING(PyTuple_GET_ITEM(wanted, 0));
  return Py_TYPE(object) == ndarray_type &&
         all_of_layout(*reinterpret_cast<Array*>(object), [&](Py_ssize_t word) {
           return std::memcmp(std::exchange(next, next + sizeof word), &word, sizeof word) == 0;
         });
}

nb::handle missing;

PyObject* or_missing(PyObject* found) { return Py_NewRef(found ? found : missing.ptr()); }

PyObject* truth(bool holds) { return Py_NewRef(holds ? Py_True : Py_False); }

bool is_function(PyObject* object, PyObject* wanted) {
  if (!PyFunction_Check(object)) return false;
  PyObject* attributes = SENNIT_DICT_OF_FUNCTION(object);
  return PyFunction_GET_CODE(object) == PyTuple_GET_ITEM(wanted, 0) &&
         PyFunction_GET_GLOBALS(object) == PyTuple_GET_ITEM(wanted, 1) &&
         (attributes ? PyDict_GET_SIZE(attributes) : 0) ==
             PyLong_AsSsize_t(PyTuple_GET_ITEM(wanted, 2));
}

PyObject* attribute(PyObject* owner, PyObject* name) {
  PyObject* found = PyObject_GetAttr(owner, name);
  if (found || !PyErr_ExceptionMatches(PyExc_AttributeError)) return found;
  PyErr_Clear();
  return or_missing(nullptr);
}

PyObject* called(PyObject* function, PyObject* numbers, const Registers& registers) {
  std::vector<PyObject*> arguments;
  arguments.reserve(PyTuple_GET_SIZE(numbers));
  for (const nb::handle number : nb::borrow<nb::tuple>(numbers))
    arguments.push_back(at(registers, number.ptr()).ptr());
  return PyObject_Vectorcall(function, arguments.data(), arguments.size(), nullptr);
}

}  // namespace

Steps::Steps(const nb::tuple& steps) {
  for (const nb::handle each : steps) {
    const auto step = nb::borrow<nb::tuple>(each);
    const auto read = static_cast<Read>(nb::cast<int>(step[0]));
    const bool holds_object = read == Read::Constant || read == Read::Global || read == Read::Call;
    const bool counts = read == Read::Item || read == Read::Cell || read == Read::Identical;
    steps_.push_back({read, step[1].ptr(), step[2].ptr(), step.size() > 3 ? step[3].ptr() : nullptr,
                      holds_object ? 0 : nb::cast<Py_ssize_t>(step[1]),
                      counts ? nb::cast<Py_ssize_t>(step[2]) : 0});
  }
}

/// A new reference, or null if it raised. Earlier steps have checked the types that it relies on.
[[gnu::always_inline]] inline PyObject* Steps::value_of(const Step& step,
                                                        const Registers& registers) {
  PyObject* of = registers[step.first].ptr();
  switch (step.read) {
    case Read::Constant: return Py_NewRef(step.a);
    case Read::Global: return or_missing(PyDict_GetItemWithError(step.a, step.b));
    case Read::Item:
      return or_missing(step.second < PySequence_Fast_GET_SIZE(of)
                            ? PySequence_Fast_GET_ITEM(of, step.second)
                            : nullptr);
    case Read::Attribute: return attribute(of, step.b);
    case Read::Cell:
      if (!PyFunction_Check(of)) return or_missing(nullptr);
      return or_missing(PyCell_GET(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(of), step.second)));
    case Read::Type: return PyObject_Type(of);
    case Read::Length:
      return PyLong_FromSsize_t(PyDict_CheckExact(of) ? PyDict_GET_SIZE(of) : Py_SIZE(of));
    case Read::Call: return called(step.a, step.b, registers);
    case Read::Identical: return truth(of == registers[step.second].ptr());
    case Read::Layout: return truth(has_layout(of, step.b));
    case Read::Function: return truth(is_function(of, step.b));
  }
  return nullptr;
}

bool Steps::run(Registers& registers) const {
  if (detail::backend_code() != backend_) return false;
  for (const Step& step : steps_) {
    nb::object value = nb::steal(value_of(step, registers));
    if (!value.is_valid()) [[unlikely]] {
      // Running the function itself will raise it again, in its proper place.
      if (!PyErr_ExceptionMatches(PyExc_Exception)) throw nb::python_error();
      PyErr_Clear();
      return false;
    }
    if (step.expected && value.ptr() != step.expected && !is_same(value.ptr(), step.expected))
      return false;
    registers.push_back(std::move(value));
  }
  return true;
}

void bind_steps(nb::module_& m) {
  missing = nb::module_::import_("builtins").attr("object")().release();
  m.def("missing", []() -> nb::typed<nb::object, nb::any> { return nb::borrow(missing); });
  nb::enum_<Read>(m, "Read", nb::is_arithmetic())
      .value("Constant", Read::Constant)
      .value("Global", Read::Global)
      .value("Item", Read::Item)
      .value("Attribute", Read::Attribute)
      .value("Cell", Read::Cell)
      .value("Type", Read::Type)
      .value("Length", Read::Length)
      .value("Call", Read::Call)
      .value("Identical", Read::Identical)
      .value("Layout", Read::Layout)
      .value("Function", Read::Function);
  m.def("layout_of", [](nb::handle array) {
    std::vector<Py_ssize_t> words;
    all_of_layout(array_of(array), [&](Py_ssize_t word) {
      words.push_back(word);
      return true;
    });
    return nb::bytes(words.data(), words.size() * sizeof words[0]);
  });
  nb::class_<Steps>(m, "Steps")
      .def(nb::init<const nb::tuple&>())
      .def("run", [](const Steps& self, const nb::tuple& positional, const nb::dict& named) {
        Registers registers{positional, named};
        self.run(registers);
        return std::vector<nb::typed<nb::object, nb::any>>(registers.begin(), registers.end());
      });
}

}  // namespace sennit::python
