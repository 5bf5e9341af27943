// The memory under a View, a Scalar or a Variable.
#include "bindings.hpp"

namespace sennit::python {
namespace {

using detail::Handle;
using detail::Type;
using Integers = std::vector<std::int64_t>;
using Pin = Held<std::shared_ptr<void>>;

HeldHandle allocate(std::string_view name, int type, int parts, const Integers& shape,
                    bool column_major) {
  const detail::Label label = label_here(name);
  const std::vector<detail::Bound> extents(shape.begin(), shape.end());
  return working([&] {
    return Handle::allocate(label, {static_cast<Type>(type), parts}, extents, column_major);
  });
}

HeldHandle wrap(std::string_view name, std::uintptr_t address, int type, int parts,
                const Integers& shape, const Integers& strides, nb::handle owner, bool is_on_gpu) {
  const detail::Location where = caller();
  const std::vector<detail::Bound> extents(shape.begin(), shape.end());
  const std::shared_ptr<const void> kept = shared(owner);
  return working([&] {
    return Handle::wrap(std::bit_cast<const void*>(address), {static_cast<Type>(type), parts},
                        extents, strides, kept, where, name, is_on_gpu);
  });
}

HeldHandle select(
    const HeldHandle& self,
    const std::vector<std::tuple<std::int64_t, std::int64_t, std::int64_t, bool>>& of) {
  std::vector<detail::Selection> selections;
  selections.reserve(of.size());
  for (const auto& [lo, hi, step, drops] : of) selections.push_back({lo, hi, step, drops});
  return self->select(selections);
}

Pin pin(const HeldHandle& self, bool write) {
  const detail::Location where = caller();
  return working([&]() -> std::shared_ptr<void> {
    // What a host step has declared is already its own.
    // And the host sees a copy of what is on the GPU.
    if (detail::in_callback() || detail::is_on_gpu(*self))
      return {self->look(write, where), [kept = *self](void*) {}};
    return self->pin(write, where);
  });
}

Pin pin_on_gpu(const HeldHandle& self) {
  return working([&, where = caller()] { return self->pin_on_gpu(where); });
}

/// Whether it returned True.
std::function<bool()> from_any_thread(const Callable<nb::object()>& function) {
  return [kept = shared(function)] {
    if (!Py_IsInitialized()) return true;
    const WithGil locked;
    const nb::object result = nb::steal(PyObject_CallNoArgs(kept.get()));
    if (!result.is_valid()) PyErr_WriteUnraisable(kept.get());
    return result.ptr() == Py_True;
  };
}

void set_producer(const HeldHandle& self, const Callable<nb::object()>& hand_over,
                  const std::optional<Callable<nb::object()>>& on_write) {
  std::function<void()> tell;
  if (on_write) tell = from_any_thread(*on_write);
  detail::set_producer(*self, from_any_thread(hand_over), std::move(tell));
}

nb::typed<nb::object, nb::any> read(const HeldHandle& self) {
  // Finding the line costs more than reading, and only a mistake needs it.
  const bool is_mistake = detail::is_recording_body() || detail::is_tracing();
  const detail::Location where = is_mistake ? caller() : detail::Location(nullptr, 0);
  return number_at(working([&] { return self->look(false, where); }), self->layout().type);
}

Integers first_of(const std::array<std::int64_t, detail::max_rank>& values, const Handle& handle) {
  return {values.begin(), values.begin() + handle.layout().rank};
}

}  // namespace

nb::object number_at(const void* address, detail::Type type) {
  return with_type(type, [&]<class T>(T /*tag*/) {
    const std::conditional_t<detail::Half<T>, float, T> value = *static_cast<const T*>(address);
    return nb::cast(value);
  });
}

void bind_handle(nb::module_& m) {
  nb::class_<Pin>(m, "Pin").def_prop_ro(
      "address", [](const Pin& self) { return std::bit_cast<std::uintptr_t>(self->get()); });

  nb::class_<HeldHandle>(m, "Handle")
      .def_static("allocate", &allocate)
      .def_static("wrap", &wrap)
      .def("select", &select)
      .def("transposed", [](const HeldHandle& self) -> HeldHandle { return self->transposed(); })
      .def("overlaps", [](const HeldHandle& self,
                          const HeldHandle& other) { return detail::views_overlap(*self, *other); })
      .def("pin", &pin)
      .def("pin_on_gpu", &pin_on_gpu)
      .def("set_producer", &set_producer, nb::arg("hand_over"), nb::arg("on_write").none())
      .def("mark_as_table", [](const HeldHandle& self) { detail::mark_as_table(*self); })
      .def_prop_ro("is_on_gpu", [](const HeldHandle& self) { return detail::is_on_gpu(*self); })
      .def_prop_ro("is_exposed", [](const HeldHandle& self) { return detail::is_exposed(*self); })
      .def("read", &read)
      .def_prop_ro("label", [](const HeldHandle& self) { return self->label(); })
      .def_prop_ro("type",
                   [](const HeldHandle& self) { return static_cast<int>(self->layout().type); })
      .def_prop_ro("parts", [](const HeldHandle& self) { return int{self->layout().parts}; })
      .def_prop_ro("offset", [](const HeldHandle& self) { return self->layout().offset; })
      .def_prop_ro("shape",
                   [](const HeldHandle& self) { return first_of(self->layout().extents, *self); })
      .def_prop_ro("strides",
                   [](const HeldHandle& self) { return first_of(self->layout().strides, *self); })
      .def_prop_ro("storage", [](const HeldHandle& self) {
        return std::bit_cast<std::uintptr_t>(self->storage());
      });
}

}  // namespace sennit::python
