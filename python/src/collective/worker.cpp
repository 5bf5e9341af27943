// The instructions of the language.
#include "bindings.hpp"
#include "draft.hpp"

namespace sennit::python {
namespace {

using WorkerClass = nb::class_<DraftWorker>;

/// A Worker's method, given the user's line.
template <class... Args>
auto located(auto method) {
  return [method](const DraftWorker& w, Args... args) {
    w.draft->edit([&](detail::Location where) { (w.worker.*method)(args..., where); });
  };
}

Channel channel_of(std::string_view via, std::optional<int> number) {
  if (number && *number < 0) throw nb::value_error("a channel's number cannot be negative");
  return {named("via", via, Via::Switch), number.value_or(-1)};
}

void bind_moves(WorkerClass& worker) {
  using Run = const Chunks&;
  using Ranks = const std::vector<int>&;
  worker
      .def("copy", located<Run, Run>(&Worker::copy), "target"_a, "source"_a,
           "Copies within this rank. It packs if the target is packets, and awaits and unpacks "
           "if the source is.")
      .def(
          "put",
          [](const DraftWorker& w, Run target, Run source, std::string_view via,
             std::optional<int> channel) {
            located<Run, Run, Channel> (&Worker::put)(w, target, source, channel_of(via, channel));
          },
          "target"_a, "source"_a, nb::kw_only(), "via"_a = "memory", "channel"_a = nb::none(),
          "Writes a peer's chunks or packets: itself, or with via='port' through a port's queue.")
      .def("get", located<Run, Run>(&Worker::get), "target"_a, "source"_a, "Reads a peer's chunks.")
      .def("reduce", located<Run, const std::vector<Chunks>&>(&Worker::reduce), "target"_a,
           "terms"_a,
           "The target becomes the sum of the terms, which may be this rank's, a peer's, or "
           "packets.")
      .def("add", located<Run, Run>(&Worker::add), "target"_a, "source"_a, "target += source")
      .def("load_reduce", located<Run, Run, Ranks>(&Worker::load_reduce), "target"_a, "source"_a,
           "ranks"_a,
           "Through a switch: the target becomes the sum of the chunks at the source's place on "
           "all of those ranks.")
      .def("store", located<Run, Run, Ranks>(&Worker::store), "target"_a, "source"_a, "ranks"_a,
           "Through a switch: writes the chunks at the target's place on all of those ranks.");
}

void bind_synchronisation(WorkerClass& worker) {
  using Method = decltype(&Worker::signal);
  const auto def_on_channel = [&](const char* name, Method full, Method weak, const char* doc) {
    worker.def(
        name,
        [=](const DraftWorker& w, int peer, bool relaxed, std::string_view via,
            std::optional<int> channel) {
          located<int, Channel>(relaxed ? weak : full)(w, peer, channel_of(via, channel));
        },
        "peer"_a, nb::kw_only(), "relaxed"_a = false, "via"_a = "memory", "channel"_a = nb::none(),
        doc);
  };
  def_on_channel("signal", &Worker::signal, &Worker::signal_relaxed,
                 "Publishes what was written before it. A relaxed one only says 'I am here'.\n\n"
                 "Two ranks that name each other with the same `via` and `channel` share a "
                 "channel. The default number is the block's.");
  def_on_channel("wait", &Worker::wait, &Worker::wait_relaxed,
                 "The n-th wait on a channel returns after the peer's n-th signal.");
  worker
      .def(
          "flush",
          [](const DraftWorker& w, int peer, std::optional<int> channel) {
            located<int, Channel> (&Worker::flush)(w, peer, channel_of("port", channel));
          },
          "peer"_a, nb::kw_only(), "channel"_a = nb::none(),
          "Waits until the port has done this channel's puts.")
      .def("acquire", located<const Semaphore&>(&Worker::acquire), "semaphore"_a,
           "Waits until the semaphore is positive, and takes one from it.")
      .def("release", located<const Semaphore&>(&Worker::release), "semaphore"_a,
           "Adds one to the semaphore.")
      .def("barrier", located<>(&Worker::barrier), "Waits for the other blocks of this group.");
}

}  // namespace

void bind_worker(nb::module_& m) {
  nb::class_<Semaphore>(m, "Semaphore", "A counter among one rank's blocks, from a Program.")
      .def_ro("rank", &Semaphore::rank, "The rank whose blocks share it.")
      .def("__repr__", [](const Semaphore& s) {
        return nb::str("<Semaphore {} of rank {}>").format(s.id, s.rank);
      });

  WorkerClass worker(m, "Worker",
                     "Where instructions run: a rank, one of its thread blocks, or a group that "
                     "shares each move.\n\n"
                     "The target comes first in each move. signal, wait, flush, acquire, release "
                     "and barrier need the Program's option sync_by_hand.");
  worker.def_ro("rank", &DraftWorker::rank, "The rank that runs its instructions.");
  worker.def("__repr__", [](const DraftWorker& w) {
    const nb::str blocks = w.blocks.empty() ? nb::str("") : nb::str(", blocks {}").format(w.blocks);
    return nb::str("<Worker of {!r}: rank {}{}>").format(w.draft->name, w.rank, blocks);
  });
  bind_moves(worker);
  bind_synchronisation(worker);
}

}  // namespace sennit::python
