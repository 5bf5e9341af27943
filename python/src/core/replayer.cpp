// The base of a `@sennit.graph` function, so that a replay runs no Python.
#include <mutex>
#include <thread>

#include "guards.hpp"
#include "sennit/detail/fork.hpp"

namespace sennit::python {
namespace {

int forks = 0;  // that led to this process
std::thread::id last_to_fork;
const detail::InChild counts_forks([] {
  ++forks;
  last_to_fork = std::this_thread::get_id();
});

/// Its lock keeps other threads out, since a graph has one place for its results.
class Replayer {
 public:
  void lock() {
    if (forks_seen_ != forks) recover_in_child();
    const std::thread::id self = std::this_thread::get_id();
    if (holder_ != self && !mutex_.try_lock()) {
      const WithoutGil unlocked;
      while (!mutex_.try_lock_for(std::chrono::milliseconds(50))) check_signals();
    }
    holder_ = self;
    ++depth_;
    if (is_stale_) start_afresh();
  }
  void unlock() {
    if (--depth_ > 0) return;
    holder_ = {};
    mutex_.unlock();
  }

 private:
  /// A thread that the fork left behind may have held the lock, with the captures half changed.
  [[gnu::cold]] void recover_in_child() {
    forks_seen_ = forks;
    if (holder_ == last_to_fork) return;
    std::construct_at(&mutex_);
    depth_ = 0;
    is_stale_ |= std::exchange(holder_, {}) != std::thread::id();
  }

  [[gnu::cold]] void start_afresh() {
    try {
      nb::find(this).attr("_start_afresh")();
    } catch (const std::exception&) {
      unlock();
      throw;
    }
    is_stale_ = false;
  }

  std::timed_mutex mutex_;
  // The GIL guards these.
  std::thread::id holder_;
  int depth_ = 0;
  int forks_seen_ = forks;
  bool is_stale_ = false;
};

/// The fields of `cached.Shortcut`.
enum Field : std::uint8_t { Expected, Guards, Launched, Finish, ScalarResult };

struct Names {
  PyObject* shortcuts = PyUnicode_InternFromString("_shortcuts");
  PyObject* replayed = PyUnicode_InternFromString("_replayed");
  PyObject* call_slowly = PyUnicode_InternFromString("_call_slowly");
  PyObject* held = PyUnicode_InternFromString("_held");
  PyObject* kind = PyUnicode_InternFromString("_kind");
};

const Names& names() {
  static const Names interned;
  return interned;
}

/// Its ScalarResult, if not None, is `(Scalar, handle, kind)`; and its Finish may be None.
nb::object replay(PyObject* shortcut, PyObject* arguments) {
  const Graph& graph = **nb::inst_ptr<HeldGraph>(PyTuple_GET_ITEM(shortcut, Launched));
  PyObject* wanted = PyTuple_GET_ITEM(shortcut, ScalarResult);
  if (wanted == Py_None) {
    working([&] { graph.launch(); });
    const nb::handle finish = PyTuple_GET_ITEM(shortcut, Finish);
    return finish.is_none() ? nb::none() : finish(nb::handle(arguments));
  }
  const detail::Handle& handle = **nb::inst_ptr<HeldHandle>(PyTuple_GET_ITEM(wanted, 1));
  const void* value = working([&] {
    graph.launch();
    return handle.look_again(false);
  });
  auto* type = reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(wanted, 0));
  nb::object scalar = nb::steal(type->tp_alloc(type, 0));
  if (!scalar.is_valid()) throw nb::python_error();
  nb::setattr(scalar, names().held, number_at(value, handle.layout().type));
  nb::setattr(scalar, names().kind, PyTuple_GET_ITEM(wanted, 2));
  return scalar;
}

nb::object call(nb::handle self, PyObject* arguments, PyObject* named) {
  const std::lock_guard lock(*nb::inst_ptr<Replayer>(self));
  const bool is_plain = (!named || PyDict_GET_SIZE(named) == 0) && !detail::is_recording_body() &&
                        !detail::is_tracing();
  const nb::object shortcuts = nb::getattr(self, names().shortcuts);
  for (Py_ssize_t k = 0; is_plain && k < PyTuple_GET_SIZE(shortcuts.ptr()); ++k) {
    PyObject* shortcut = PyTuple_GET_ITEM(shortcuts.ptr(), k);
    if (!matches(arguments, PyTuple_GET_ITEM(shortcut, Expected)) ||
        first_broken(PyTuple_GET_ITEM(shortcut, Guards)) >= 0)
      continue;
    nb::setattr(self, names().replayed, shortcut);
    return replay(shortcut, arguments);
  }
  return nb::getattr(self, names().call_slowly)(nb::handle(arguments),
                                                named ? nb::borrow(named) : nb::dict());
}

nb::handle rethrow_in_python;
std::exception_ptr to_rethrow;  // the GIL guards it

// A slot is twice as quick as a method, but nanobind translates only a method's exceptions.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* named) {
  try {
    return call(self, arguments, named).release().ptr();
  } catch (const std::exception&) {
    to_rethrow = std::current_exception();
  }
  return PyObject_CallNoArgs(rethrow_in_python.ptr());
}

}  // namespace

void bind_replayer(nb::module_& m) {
  rethrow_in_python = nb::cpp_function([] {
                        std::rethrow_exception(std::exchange(to_rethrow, nullptr));
                      }).release();
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {0, nullptr}}};
  nb::class_<Replayer>(m, "Replayer", nb::type_slots(slots.data()))
      .def(nb::init())
      .def("_lock", &Replayer::lock)
      .def("_unlock", &Replayer::unlock);
}

}  // namespace sennit::python
