// Chunks, as a sequence.
#include <array>
#include <tuple>

#include "bindings.hpp"

namespace sennit::python {
namespace {

const char* buffer_of(const Chunks& chunks) {
  return std::array{"input", "output", "scratch"}[static_cast<int>(chunks.buffer)];
}

auto fields_of(const Chunks& c) { return std::tuple(c.rank, c.buffer, c.index, c.size, c.packets); }

nb::str described(const Chunks& c) {
  return nb::str("{}[{}:{}] of rank {}")
      .format(c.packets ? "packets" : buffer_of(c), c.index, c.index + c.size, c.rank);
}

[[noreturn]] void throw_missing(const nb::str& what, const Chunks& chunks) {
  const char* hint =
      chunks.buffer == Buffer::Scratch ? "" : "; the option `chunks` says how many a buffer has";
  throw nb::index_error(nb::str("{} in {}{}").format(what, described(chunks), hint).c_str());
}

Chunks chunk_at(const Chunks& chunks, std::int64_t k) {
  if (k < -chunks.size || k >= chunks.size)
    throw_missing(nb::str("there is no chunk {}").format(k), chunks);
  return chunks[static_cast<int>(k < 0 ? k + chunks.size : k)];
}

/// A list would clip its bounds, which here would hide a mistake.
Chunks chunks_in(const Chunks& chunks, const nb::slice& slice) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) < 0) throw nb::python_error();
  if (step != 1) throw nb::value_error("chunks are contiguous, so a slice takes no step");
  if (slice.attr("stop").is_none()) stop = chunks.size;
  const Py_ssize_t lo = start < 0 ? start + chunks.size : start;
  const Py_ssize_t hi = stop < 0 ? stop + chunks.size : stop;
  if (lo < 0 || hi <= lo || hi > chunks.size)
    throw_missing(nb::str("there are no chunks [{}:{}]").format(start, stop), chunks);
  return chunks.slice(static_cast<int>(lo), static_cast<int>(hi));
}

nb::typed<nb::iterator, Chunks> each_of(const Chunks& chunks) {
  nb::list all;
  for (int k = 0; k < chunks.size; ++k) all.append(chunks[k]);
  return nb::iter(all);
}

}  // namespace

void bind_chunks(nb::module_& m) {
  nb::class_<Chunks>(m, "Chunks",
                     "A run of one rank's chunks, from a Program.\n\n"
                     "An index or a slice gives a shorter run. A slice that is empty, or reaches "
                     "past an end, is an IndexError.")
      .def_ro("rank", &Chunks::rank, "The rank that holds these chunks.")
      .def_prop_ro("buffer", &buffer_of, "'input', 'output' or 'scratch'.")
      .def_ro("index", &Chunks::index, "Of the first chunk, in its buffer.")
      .def_ro("packets", &Chunks::packets, "Whether they carry their own readiness.")
      .def("__len__", [](const Chunks& c) { return c.size; })
      .def("__getitem__", &chunk_at)
      .def("__getitem__", &chunks_in)
      .def("__iter__", &each_of)
      .def(
          "__eq__", [](const Chunks& a, const Chunks& b) { return fields_of(a) == fields_of(b); },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Chunks& c) { return nb::hash(described(c)); })
      .def("__repr__", [](const Chunks& c) { return nb::str("<Chunks {}>").format(described(c)); });
}

}  // namespace sennit::python
