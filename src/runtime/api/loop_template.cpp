#include <algorithm>
#include <cstring>

#include "runtime/api/names.hpp"
#include "runtime/execute/captured_graph.hpp"
#include "support/for_bindings.hpp"

namespace sennit::detail {
namespace {

using runtime::Slot;

/// A storage in a recording, and what takes its place in a copy.
struct Move {
  const Storage* from;
  StorageRef to;
  std::int64_t shift = 0;  // of each view's offset
};

const Move* move_of(std::span<const Move> moves, const Storage* storage) {
  const auto found = std::ranges::find(moves, storage, &Move::from);
  return found == moves.end() ? nullptr : &*found;
}

/// Of the same kind and size, and with no memory yet.
StorageRef blank_like(const Storage& storage) {
  const bool is_value = storage.kind() == Storage::Kind::Value;
  return StorageRef(new Storage(is_value ? Storage::Kind::Value : Storage::Kind::Array,
                                storage.source(), storage.bytes()));
}

/// What `recording` makes, the copy makes anew.
Recording moved(const Recording& recording, std::vector<Move>& moves) {
  for (const Slot& slot : recording.slots()) {
    if (slot.is_made_here()) moves.push_back({&slot.storage(), blank_like(slot.storage())});
  }
  return recording.moved(
      [&](const Slot& slot, ir::Layout& layout) {
        const Move* move = move_of(moves, &slot.storage());
        if (!move) return &slot.storage();
        if (layout.size() > 0) layout.offset += move->shift;
        return move->to.get();
      },
      true);
}

}  // namespace

struct LoopTemplate::State {
  Recording recording{true};
  std::vector<Handle> arrays, views, numbers, results;
};

LoopTemplate::LoopTemplate(const Graph& graph, const Inputs& inputs,
                           std::span<const Handle> results) {
  auto state = std::make_unique<State>();
  std::vector<Move> moves;
  for (const Handle& view : inputs.views) {
    if (!move_of(moves, view.storage()))
      moves.push_back({view.storage(), blank_like(*view.storage())});
  }
  state->recording = moved(Inside::of(graph)->recording(), moves);
  const auto stand_in = [&](const Handle& handle) {
    return Handle(move_of(moves, handle.storage())->to.get(), handle.layout());
  };
  std::ranges::transform(inputs.views, std::back_inserter(state->views), stand_in);
  std::ranges::transform(results, std::back_inserter(state->results), stand_in);
  state->arrays = {inputs.arrays.begin(), inputs.arrays.end()};
  state->numbers = {inputs.numbers.begin(), inputs.numbers.end()};
  state_ = std::move(state);
}

LoopTemplate::~LoopTemplate() = default;

std::optional<std::vector<Handle>> LoopTemplate::record(std::span<const std::ptrdiff_t> shifts,
                                                        std::span<const Handle* const> views,
                                                        std::span<const std::uint64_t> bits) const {
  std::vector<Move> moves;
  moves.reserve(shifts.size() + views.size() + state_->recording.slots().size());
  for (std::size_t k = 0; k < views.size(); ++k) {
    const Handle& old = state_->views[k];
    const std::int64_t shift = views[k]->layout().offset - old.layout().offset;
    const Move* earlier = move_of(moves, old.storage());
    if (earlier && (earlier->to.get() != views[k]->storage() || earlier->shift != shift)) return {};
    if (!earlier) moves.push_back({old.storage(), StorageRef(views[k]->storage()), shift});
  }
  for (std::size_t k = 0; k < shifts.size(); ++k) {
    const Storage& old = *state_->arrays[k].storage();
    const auto* address =
        std::bit_cast<const void*>(std::bit_cast<std::ptrdiff_t>(old.address()) + shifts[k]);
    moves.push_back({&old, StorageRef(new Storage(old.source(), address, old.bytes(), nullptr))});
  }
  for (std::size_t k = 0; k < bits.size(); ++k) {
    const Storage& old = *state_->numbers[k].storage();
    moves.push_back({&old, blank_like(old)});
    std::memcpy(moves.back().to->for_host(true), &bits[k], old.bytes());
  }
  const Recording recording = moved(state_->recording, moves);
  std::vector<Handle> results;
  results.reserve(state_->results.size());
  for (const Handle& old : state_->results)
    results.emplace_back(move_of(moves, old.storage())->to.get(), old.layout());
  Recorder::of_this_thread().submit_whole(recording);
  return results;
}

}  // namespace sennit::detail
