// Communicators: the world's, mpi4py's, and those that meet by a name.
#include <chrono>

#include "bindings.hpp"
#include "support/for_bindings.hpp"

namespace sennit::python {

/// Stands for an MPI_Comm, which is a pointer in one MPI and an int in another.
enum class MpiHandle : std::uintptr_t {};
static_assert(std::endian::native == std::endian::little, "an int is read from its first bytes");

}  // namespace sennit::python

template <>
inline constexpr bool sennit::detail::is_mpi_communicator<sennit::python::MpiHandle> = true;

namespace sennit::python {
namespace {

HeldHandle allocate_shared(const HeldCommunicator& self, std::string_view name, int type, int parts,
                           const std::vector<std::int64_t>& shape) {
  const std::vector<detail::Bound> extents(shape.begin(), shape.end());
  return working([&, where = caller()] {
    return detail::allocate_shared(group_of(self), {name, where.file, where.line},
                                   {static_cast<detail::Type>(type), parts}, extents);
  });
}

}  // namespace

void bind_communicator(nb::module_& m) {
  nb::class_<HeldCommunicator>(m, "Group")
      .def_static("world", []() -> HeldCommunicator { return working(Communicator::world); })
      .def_static("connect",
                  [](std::string_view name, int rank, int size) -> HeldCommunicator {
                    return working([&] { return Communicator::connect(name, rank, size); });
                  })
      .def_static("of_mpi",
                  [](std::uintptr_t handle) -> HeldCommunicator {
                    return working([&] { return Communicator(MpiHandle{handle}); });
                  })
      .def_prop_ro("identity",
                   [](const HeldCommunicator& self) {
                     return std::bit_cast<std::uintptr_t>(group_of(self).get());
                   })
      .def_prop_ro("rank", [](const HeldCommunicator& self) { return self->rank(); })
      .def_prop_ro("size", [](const HeldCommunicator& self) { return self->size(); })
      .def("allocate", &allocate_shared)
      .def("set_timeout",
           [](const HeldCommunicator& self, double seconds) {
             working([&] { self->set_timeout(std::chrono::duration<double>(seconds)); });
           })
      .def("refuse", [](const HeldCommunicator& self, std::string_view cause) {
        working([&] { detail::refuse_collective(group_of(self), cause); });
      });
  m.def("announce_exit_status", &detail::announce_exit_status);
  m.attr("no_rank") = no_rank;
}

}  // namespace sennit::python
