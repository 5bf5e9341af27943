// The choice of a backend, and DLPack's capsules.
#include <nanobind/ndarray.h>

#include "bindings.hpp"
#include "sennit/backend.hpp"

namespace sennit::python {
namespace {

using HeldBackend = Held<std::optional<BackendScope>>;
using Numbers = std::vector<std::int64_t>;
using Unpacked = nb::ndarray<nb::ro>;

/// It takes the capsule's tensor over.
struct Tensor {
  Unpacked array;
};

/// An object with `__dlpack__`.
template <class... Traits>
nb::object exporter_of(std::uintptr_t address, std::pair<std::uint8_t, std::uint8_t> type,
                       const Numbers& shape, const Numbers& strides, std::pair<int, int> device,
                       nb::handle owner) {
  const std::vector<std::size_t> extents(shape.begin(), shape.end());
  return nb::cast(nb::ndarray<nb::array_api, Traits...>(
                      std::bit_cast<void*>(address), extents.size(), extents.data(), owner,
                      strides.data(), {type.first, type.second, 1}, device.first, device.second),
                  nb::rv_policy::reference);
}

}  // namespace

void bind_devices(nb::module_& m) {
  nb::class_<HeldBackend>(m, "BackendScope")
      .def("__init__", [](HeldBackend* self) { new (self) HeldBackend(std::in_place); })
      .def("begin",
           [](HeldBackend& self, std::string_view name) { working([&] { self->emplace(name); }); })
      .def("end", [](HeldBackend& self) { working([&] { self->reset(); }); });
  m.def("gpu_is_in_force", &detail::gpu_is_in_force);
  m.def("gpu_for",
        [](const HeldHandle& view) { return working([&] { return detail::gpu_for(*view); }); });
  m.def("hash_on_gpu",
        [](const HeldHandle& view) { return working([&] { return detail::hash_on_gpu(*view); }); });
  m.def("follow_stream", [](std::uintptr_t address, std::uintptr_t stream) {
    working([&] {
      detail::follow_stream(std::bit_cast<void*>(address), std::bit_cast<void*>(stream));
    });
  });

  nb::class_<Tensor>(m, "Tensor")
      .def("__init__",
           [](Tensor* self, nb::handle capsule) {
             new (self) Tensor{nb::cast<Unpacked>(capsule, false)};
           })
      .def_prop_ro(
          "address",
          [](const Tensor& self) { return std::bit_cast<std::uintptr_t>(self.array.data()); })
      .def_prop_ro("type",
                   [](const Tensor& self) {
                     const nb::dlpack::dtype type = self.array.dtype();
                     return std::pair<int, int>(type.lanes == 1 ? type.code : -1, type.bits);
                   })
      .def_prop_ro("shape",
                   [](const Tensor& self) {
                     return Numbers(self.array.shape_ptr(),
                                    self.array.shape_ptr() + self.array.ndim());
                   })
      .def_prop_ro("strides", [](const Tensor& self) {
        return Numbers(self.array.stride_ptr(), self.array.stride_ptr() + self.array.ndim());
      });
  m.def("exporter", &exporter_of<>);
  m.def("read_only_exporter", &exporter_of<nb::ro>);
}

}  // namespace sennit::python
