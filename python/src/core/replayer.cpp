// The base of a region of Python that is replayed, so that a replay runs no Python.
#include <cstring>
#include <mutex>
#include <thread>

#include "binding.hpp"
#include "sennit/error.hpp"
#include "steps.hpp"
#include "support/process/fork.hpp"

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
  std::int64_t replays = 0;
  Registers spare_registers;
  Py_ssize_t latest = 0;  // the entry of the last one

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

/// The fields of `entry.Entry`.
enum Field : std::uint8_t { Reads, Memory, Bindings, Bind, Parameters, Finish, ScalarResult, Save };

struct Names {
  PyObject* entries = PyUnicode_InternFromString("_entries");
  PyObject* call_slowly = PyUnicode_InternFromString("_call_slowly");
  PyObject* held = PyUnicode_InternFromString("_held");
  PyObject* kind = PyUnicode_InternFromString("_kind");
};

const Names& names() {
  static const Names interned;
  return interned;
}

nb::list list_of(const Registers& registers) {
  nb::list list;
  for (const nb::object& value : registers) list.append(value);
  return list;
}

/// A Variable that only one entry's graphs read, and its value for this call.
struct Parameter {
  const detail::Handle* variable;
  std::uint64_t bits;
};

/// Each is `(register, handle)`. False if a number does not fit.
bool read_parameters(PyObject* wanted, const Registers& registers, std::vector<Parameter>& into) {
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(wanted); ++k) {
    const nb::handle each = PyTuple_GET_ITEM(wanted, k);
    Parameter& parameter = into.emplace_back(
        Parameter{&**nb::inst_ptr<HeldHandle>(PyTuple_GET_ITEM(each.ptr(), 1)), 0});
    const nb::object& number = at(registers, PyTuple_GET_ITEM(each.ptr(), 0));
    if (!read_bits(number, parameter.variable->layout().type, parameter.bits)) return false;
  }
  return true;
}

/// `save(registers)` gives what puts the caller's arrays back, which is told whether a check has
/// failed. False if one has.
template <class Launch>
bool launch_or_undo(nb::handle save, const Registers& registers, const Launch& launch) {
  const nb::object restore = save(list_of(registers));
  try {
    working(launch);
  } catch (const Error&) {
    restore(true);
    return false;
  } catch (const Raised&) {
    restore(false);
    throw;
  }
  return true;
}

/// Null if the entry does not suit, or was undone. Its ScalarResult, if not None, is `(Scalar,
/// handle, kind)`; its graph is True if it has no work; and its Finish and Save may be None.
nb::object replay(PyObject* entry, Registers& registers, bool& was_undone) {
  std::vector<Parameter> parameters;
  const Steps& steps = *nb::inst_ptr<Steps>(PyTuple_GET_ITEM(entry, Reads));
  registers.reserve(registers.size() + steps.size());
  if (!steps.run(registers) ||
      !read_parameters(PyTuple_GET_ITEM(entry, Parameters), registers, parameters))
    return {};
  nb::object held =
      find_graph(PyTuple_GET_ITEM(entry, Bindings), PyTuple_GET_ITEM(entry, Memory), registers);
  if (!held.is_valid()) held = nb::handle(PyTuple_GET_ITEM(entry, Bind))(list_of(registers));
  if (held.is_none()) return {};
  const auto launch = [&] {
    for (const auto& [variable, bits] : parameters) {
      with_type(variable->layout().type, [&]<class T>(T /*tag*/) {
        std::memcpy(variable->look_again(true), &bits, sizeof(T));
      });
    }
    (*nb::inst_ptr<HeldGraph>(held))->launch();
  };
  PyObject* wanted = PyTuple_GET_ITEM(entry, ScalarResult);
  if (wanted == Py_None) {
    const nb::handle save = PyTuple_GET_ITEM(entry, Save);
    if (!save.is_none()) {
      was_undone = !launch_or_undo(save, registers, launch);
      if (was_undone) return {};
    } else if (held.ptr() != Py_True) {
      working(launch);
    }
    const nb::handle finish = PyTuple_GET_ITEM(entry, Finish);
    return finish.is_none() ? nb::none() : finish(list_of(registers));
  }
  const detail::Handle& handle = **nb::inst_ptr<HeldHandle>(PyTuple_GET_ITEM(wanted, 1));
  const void* value = working([&] {
    launch();
    return handle.look_again(false);
  });
  auto* type = reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(wanted, 0));
  nb::object scalar = nb::steal(PyType_GenericAlloc(type, 0));
  if (!scalar.is_valid()) throw nb::python_error();
  nb::setattr(scalar, names().held, number_at(value, handle.layout().type));
  nb::setattr(scalar, names().kind, PyTuple_GET_ITEM(wanted, 2));
  return scalar;
}

/// Null if no entry suits.
nb::object replay_any(nb::handle self, nb::handle positional, nb::handle named) {
  if (detail::is_recording_body() || detail::is_tracing() || detail::in_callback()) return {};
  Replayer& replayer = *nb::inst_ptr<Replayer>(self);
  const std::lock_guard lock(replayer);
  const nb::object entries = nb::getattr(self, names().entries);
  // Its room is kept from call to call. A step may call this again, and then finds none.
  Registers registers = std::move(replayer.spare_registers);
  const auto keep_room = [&](Registers* used) {
    used->clear();
    replayer.spare_registers = std::move(*used);
  };
  const std::unique_ptr<Registers, decltype(keep_room)> at_end(&registers, keep_room);
  bool was_undone = false;
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(entries.ptr()) && !was_undone; ++k) {
    PyObject* entry = PyTuple_GET_ITEM(entries.ptr(), k);
    registers.clear();
    registers.push_back(nb::borrow(positional));
    registers.push_back(nb::borrow(named));
    if (nb::object result = replay(entry, registers, was_undone); result.is_valid()) {
      ++replayer.replays;
      replayer.latest = k;
      return result;
    }
  }
  return {};
}

nb::object call(nb::handle self, PyObject* positional, PyObject* named) {
  static const nb::handle no_names = nb::dict().release();
  const nb::handle names_given = named ? named : no_names;
  nb::object result = replay_any(self, positional, names_given);
  if (result.is_valid()) return result;
  return nb::getattr(self, names().call_slowly)(nb::handle(positional), names_given);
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
      .def_ro("_replays", &Replayer::replays)
      .def_rw("_latest", &Replayer::latest)
      .def("_replay",
           [](nb::pointer_and_handle<Replayer> self, const nb::tuple& positional,
              const nb::dict& named, nb::handle otherwise) -> nb::typed<nb::object, nb::any> {
             nb::object result = replay_any(self.h, positional, named);
             return result.is_valid() ? result : nb::borrow(otherwise);
           })
      .def("_lock", &Replayer::lock)
      .def("_unlock", &Replayer::unlock);
}

}  // namespace sennit::python
