// Collectives and messages. The package's Python checks what C++ leaves to the compiler.
#include "bindings.hpp"

namespace sennit::python {
namespace {

using detail::CollectiveKind;

void submit_collective(const HeldCommunicator& ranks, CollectiveKind kind, const HeldHandle& in,
                       const HeldHandle& out, const collective::Plan* plan, detail::Combine combine,
                       bool any_order, int root) {
  const detail::CollectiveCall call{kind, *in, *out, plan, caller(), combine, any_order, root};
  working([&] { detail::submit_collective(group_of(ranks), call); });
}

void submit_uneven(const HeldCommunicator& ranks, const HeldHandle& in,
                   const HeldHandle& counts_sent, const HeldHandle& out,
                   const HeldHandle& counts_received) {
  working([&, where = caller()] {
    detail::submit_uneven(group_of(ranks), *in, *counts_sent, *out, *counts_received, where);
  });
}

void submit_message(const HeldCommunicator& ranks, bool sends, const HeldHandle& data, int peer,
                    int tag, const HeldHandle* count) {
  const detail::MessageCall call{sends, *data, peer, tag, caller(), count ? &**count : nullptr};
  working([&] { detail::submit_message(group_of(ranks), call); });
}

HeldHandle receive_new(const HeldCommunicator& ranks, std::string_view name, int type, int parts,
                       int peer, int tag) {
  return working([&, where = caller()] {
    return detail::receive_new(group_of(ranks), {name, where.file, where.line},
                               {static_cast<detail::Type>(type), parts}, peer, tag);
  });
}

}  // namespace

void bind_transfers(nb::module_& m) {
  nb::enum_<CollectiveKind>(m, "Collective")
      .value("all_reduce", CollectiveKind::AllReduce)
      .value("all_gather", CollectiveKind::AllGather)
      .value("reduce_scatter", CollectiveKind::ReduceScatter)
      .value("all_to_all", CollectiveKind::AllToAll)
      .value("broadcast", CollectiveKind::Broadcast)
      .value("reduce", CollectiveKind::Reduce)
      .value("gather", CollectiveKind::Gather)
      .value("scatter", CollectiveKind::Scatter);
  m.def("submit_collective", &submit_collective, "ranks"_a, "kind"_a, "source"_a, "target"_a,
        "plan"_a.none(), "combine"_a, "any_order"_a, "root"_a);
  m.def("submit_uneven", &submit_uneven);
  m.def("submit_barrier", [](const HeldCommunicator& ranks) {
    working([&, where = caller()] { barrier(*ranks, where); });
  });
  m.def("submit_message", &submit_message, "ranks"_a, "sends"_a, "data"_a, "peer"_a, "tag"_a,
        "count"_a.none());
  m.def("receive_new", &receive_new);
}

}  // namespace sennit::python
