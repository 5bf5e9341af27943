// What sennit.torch is built on. Memory is given by its address.
#include "comm/node/local_group.hpp"

#include <nanobind/stl/optional.h>

#include <bit>

#include "bindings.hpp"

namespace sennit::python {
namespace {

using detail::LocalGroup;

void* memory_at(std::uintptr_t address) { return std::bit_cast<void*>(address); }

void reduce_plain(LocalGroup& self, detail::CollectiveKind kind, std::uintptr_t in,
                  std::uintptr_t out, std::int64_t share_bytes, int type, detail::Combine combine,
                  int root, double timeout) {
  const detail::Reduction how{combine, static_cast<detail::Type>(type)};
  working(
      [&] { self.run({kind, memory_at(in), memory_at(out), share_bytes, how, root}, timeout); });
}

void copy_plain(LocalGroup& self, detail::CollectiveKind kind, std::uintptr_t in,
                std::uintptr_t out, std::int64_t share_bytes, int root, double timeout) {
  reduce_plain(self, kind, in, out, share_bytes, static_cast<int>(detail::Type::U8),
               detail::Combine::Sum, root, timeout);
}

}  // namespace

void bind_local_group(nb::module_& m) {
  m.def("this_node", &LocalGroup::node);
  nb::class_<LocalGroup>(m, "LocalGroup")
      .def("__init__",
           [](LocalGroup* self, std::string_view name, int rank, int size, double timeout) {
             working([&] { new (self) LocalGroup(name, rank, size, timeout); });
           })
      .def_prop_ro("shares_memory", &LocalGroup::shares_memory)
      .def("reduce", &reduce_plain)
      .def("copy", &copy_plain)
      .def("all_say",
           [](LocalGroup& self, bool yes, double timeout) {
             return working([&] { return self.all_say(yes, timeout); });
           })
      .def("send",
           [](LocalGroup& self, std::uintptr_t data, std::int64_t bytes, int peer, int tag,
              int channel) {
             working([&] { self.send(memory_at(data), bytes, {peer, tag, channel}); });
           })
      .def("await_room",
           [](LocalGroup& self, int peer, std::int64_t bytes, double timeout) {
             working([&] { self.await_room(peer, bytes, timeout); });
           })
      .def("expect",
           [](LocalGroup& self, std::uintptr_t data, std::int64_t room, int peer, int tag,
              int channel, bool must_fill) {
             return working([&] {
               return self.expect(memory_at(data), room, {peer, tag, channel}, must_fill);
             });
           })
      .def(
          "finish",
          [](LocalGroup& self, std::uint64_t request, std::optional<double> timeout) {
            return working([&] { return self.finish(request, timeout); });
          },
          "request"_a, "timeout"_a.none())
      .def("leave", &LocalGroup::leave);
}

}  // namespace sennit::python
