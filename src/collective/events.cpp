#include "collective/events.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "collective/names.hpp"

namespace sennit::collective {

int Events::first_cell(const Ref& ref) const {
  const Ref at = geometry.aliased ? plan.aliased(ref) : ref;
  const int space = at.packets ? 3 : static_cast<int>(at.buffer);
  return at.rank * starts_.back() + starts_[space] + at.index * geometry.cells;
}

Cell Events::locate(int cell) const {
  const int within = cell % starts_.back();
  const auto space = std::ranges::upper_bound(starts_, within) - starts_.begin() - 1;
  const int offset = within - starts_[space];
  return {{.rank = cell / starts_.back(),
           .buffer = space == 3 ? Buffer::Scratch : static_cast<Buffer>(space),
           .index = offset / geometry.cells,
           .packets = space == 3},
          offset % geometry.cells};
}

std::string Events::describe_cell(int cell) const {
  const auto [ref, offset] = locate(cell);
  const std::string chunk = describe(plan, ref, 1);
  return geometry.cells == 1 ? chunk
                             : fmt::format("{} (part {} of {})", chunk, offset + 1, geometry.cells);
}

std::string Events::describe_counter(int id) const {
  const Counter& counter = counters[id];
  if (counter.channel < 0 && plan.from_xml) return "a step that it depends on";
  if (counter.channel < 0)
    return fmt::format("semaphore {} of rank {}", counter.semaphore, counter.owner);
  const ChannelEnds& ends = plan.channels[counter.channel];
  const std::string what = ends.queue ? "a message" : fmt::format("a {} signal", name_of(ends.via));
  return fmt::format("{} from rank {} to rank {}", what, ends.peer_of(counter.owner),
                     counter.owner);
}

std::string Events::place(int id) const {
  const Event& event = events[id];
  const Thread& thread = threads[event.thread];
  if (event.op == nullptr) return fmt::format("rank {} block {}", thread.rank, thread.block);
  const std::string op = place_of(plan, thread.rank, thread.block, *event.op);
  return event.round < 0 ? op : fmt::format("{} in round {}", op, event.round);
}

}  // namespace sennit::collective
