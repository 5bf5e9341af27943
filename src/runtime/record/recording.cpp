#include "runtime/record/recording.hpp"

#include <algorithm>

#include "runtime/execute/call_queue.hpp"

namespace sennit::runtime {
namespace {

constexpr std::size_t max_slots_searched = 32;

std::intptr_t address_of(const Slot& slot) {
  return reinterpret_cast<std::intptr_t>(slot.storage().place());
}

std::size_t count_nodes(std::span<const graph::Node> nodes) {
  std::size_t count = 0;
  const auto add = [&](const auto& /*node*/) { ++count; };
  graph::for_each_node(nodes, add, add);
  return count;
}

template <class T>
void move_tail(std::vector<T>& from, std::size_t kept, std::vector<T>& to) {
  for (; from.size() > kept; from.pop_back()) to.push_back(std::move(from.back()));
}

}  // namespace

Slot::~Slot() {
  if (held_) CallQueue::drop_handle(storage_.get());
}

void Recording::index_slots() {
  for (auto k = std::ssize(slot_index_); k < std::ssize(slots_); ++k)
    slot_index_.emplace(&slots_[k].storage(), k);
}

int Recording::slot_of(Storage* storage, bool write, bool made_here) {
  int index = 0;
  if (slots_.size() < max_slots_searched) {
    while (index < std::ssize(slots_) && &slots_[index].storage() != storage) ++index;
  } else {
    index_slots();
    const auto found = slot_index_.find(storage);
    index = found == slot_index_.end() ? static_cast<int>(slots_.size()) : found->second;
  }
  if (index == std::ssize(slots_)) {
    slots_.emplace_back(storage, made_here);
    if (is_body_ && !made_here) slots_.back().hold();
  }
  slots_[index].written |= write;
  return index;
}

bool Recording::writes(const Storage& storage) const {
  return std::ranges::any_of(
      slots_, [&](const Slot& slot) { return slot.written && slot.storage().overlaps(storage); });
}

bool Recording::conflicts_with(Touch touch) const {
  return std::ranges::any_of(slots_, [&](const Slot& slot) {
    return (slot.written || touch.write) && slot.storage().overlaps(*touch.storage);
  });
}

void Recording::declare(Storage* storage, const ir::Layout& whole) {
  slots_[slot_of(storage, true, true)].whole = whole;
}

void Recording::add_fill(Storage* storage, const ir::Layout& whole) {
  declare(storage, whole);
  append(graph::make_fill({slot_of(storage, true), whole}));
}

void Recording::add_loop(graph::Loop loop, const trace::Trace& trace,
                         std::span<const detail::Handle> results, Storage* end) {
  if (loop.end) loop.end->buffer = slot_of(end, false);
  for (std::size_t v = 0; v < loop.views.size(); ++v) {
    loop.views[v].buffer = slot_of(trace.views[v].storage.get(), loop.body->writes[v]);
  }
  for (const detail::Handle& result : results)
    loop.results.push_back(slot_of(result.storage(), true));
  loop.first_number = static_cast<int>(program_.numbers.size());
  program_.numbers.insert(program_.numbers.end(), trace.numbers.begin(), trace.numbers.end());
  append(std::move(loop));
}

void Recording::add_callback(graph::Loop loop, std::span<const Touch> views,
                             std::shared_ptr<const graph::Callback> callback) {
  for (std::size_t v = 0; v < views.size(); ++v)
    loop.views[v].buffer = slot_of(views[v].storage, views[v].write);
  loop.foreign.callback = static_cast<int>(program_.callbacks.size());
  program_.callbacks.push_back(std::move(callback));
  has_callbacks_ |= !loop.foreign.is_ours;
  append(std::move(loop));
}

void Recording::add_transfer(graph::Loop loop, std::span<const Touch> views,
                             std::shared_ptr<graph::Transfer> transfer) {
  for (std::size_t v = 0; v < views.size(); ++v)
    loop.views[v].buffer = slot_of(views[v].storage, views[v].write);
  loop.foreign.callback = static_cast<int>(program_.transfers.size());
  program_.transfers.push_back(std::move(transfer));
  append(std::move(loop));
}

void Recording::add_marker(graph::Role role, int on_stream, int event) {
  program_.nodes.emplace_back(graph::Loop{
      .role = role, .source = {.call = "an event"}, .stream = on_stream, .event = event});
  ++node_count_;
}

void Recording::append(graph::Loop loop) {
  has_gpu_steps_ |=
      loop.foreign.place != graph::Foreign::Place::Host || (loop.transfer && loop.transfer->on_gpu);
  loop.stream = stream;
  program_.nodes.emplace_back(std::move(loop));
  ++node_count_;
}

std::vector<graph::Node> Recording::import(const Recording& other) {
  std::vector<int> slots;
  for (const Slot& slot : other.slots_) {
    if (slot.is_local()) declare(&slot.storage(), slot.whole);
    slots.push_back(slot_of(&slot.storage(), slot.written));
  }
  std::vector<graph::Node> nodes = other.program_.nodes;
  graph::renumber(nodes, slots, stream, program_);
  const auto& callbacks = other.program_.callbacks;
  program_.callbacks.insert(program_.callbacks.end(), callbacks.begin(), callbacks.end());
  for (const auto& transfer : other.program_.transfers)
    program_.transfers.push_back(transfer->clone());
  program_.tokens += other.program_.tokens;
  const std::vector<ir::Bits>& numbers = other.program_.numbers;
  program_.numbers.insert(program_.numbers.end(), numbers.begin(), numbers.end());
  node_count_ += other.node_count_;
  may_fail_ |= other.may_fail_;
  has_callbacks_ |= other.has_callbacks_;
  has_gpu_steps_ |= other.has_gpu_steps_;
  return nodes;
}

void Recording::add_inline(const Recording& other) {
  std::ranges::move(import(other), std::back_inserter(program_.nodes));
}

void Recording::add_control(graph::Repetition repetition, Storage* condition, Storage* passes,
                            const Recording& body) {
  if (condition) repetition.condition = slot_of(condition, false);
  if (passes) repetition.passes = slot_of(passes, true);
  // What outlives a body that does not run holds zero, whatever an earlier pass or launch left.
  for (const Slot& slot : body.slots_) {
    if (!repetition.runs_for_certain() && slot.is_local() && slot.storage().has_handles()) {
      add_fill(&slot.storage(), slot.whole);
    }
  }
  may_fail_ |= repetition.endless;
  program_.nodes.emplace_back(graph::Control{std::move(repetition), import(body)});
  ++node_count_;
}

void Recording::hold_survivors() {
  for (Slot& slot : slots_) {
    if (slot.storage().has_handles()) slot.hold();
  }
}

void Recording::describe_buffers() {
  program_.buffers.clear();
  bool any_wrapped = false;
  for (const Slot& slot : slots_) {
    const Storage& storage = slot.storage();
    const bool wrapped = storage.kind() == Storage::Kind::Wrapped;
    const graph::BufferFacts facts{
        .bytes = storage.bytes(),
        .is_array = storage.kind() != Storage::Kind::Value,
        .kept = wrapped ? !storage.is_freed : storage.has_handles(),
        .aligned = !wrapped || ((storage.bytes() >= least_bytes_aligned || storage.is_on_gpu()) &&
                                address_of(slot) % cache_line_bytes == 0),
        .fresh = slot.is_local(),
        .exposed = storage.exposed(),
        .wrapped = wrapped,
        .on_gpu = storage.is_on_gpu()};
    program_.buffers.push_back(
        {facts, storage.source().label, static_cast<int>(program_.buffers.size())});
    any_wrapped |= wrapped;
  }
  if (any_wrapped) merge_overlapping_buffers();
}

void Recording::merge_overlapping_buffers() {
  std::vector<int> order;
  for (int k = 0; k < std::ssize(slots_); ++k) {
    if (address_of(slots_[k]) != 0 && slots_[k].storage().bytes() > 0) order.push_back(k);
  }
  std::ranges::sort(order, {}, [&](int k) { return std::pair(address_of(slots_[k]), k); });
  for (std::size_t k = 1; k < order.size(); ++k) {
    const int home = program_.buffers[order[k - 1]].home;
    graph::Buffer& whole = program_.buffers[home];
    graph::Buffer& part = program_.buffers[order[k]];
    const std::int64_t offset = address_of(slots_[order[k]]) - address_of(slots_[home]);
    if (offset >= whole.bytes) continue;
    part.home = home;
    part.offset_in_home = offset;
    whole.bytes = std::max(whole.bytes, offset + part.bytes);
    whole.kept = part.kept = whole.exposed = whole.wrapped = true;
  }
}

Recording Recording::moved(detail::FunctionRef<Storage*(const Slot&, ir::Layout&)> move,
                           bool frees_survivors) const {
  Recording copy(true);
  copy.program_ = program_;
  copy.node_count_ = node_count_;
  copy.may_fail_ = may_fail_;
  copy.has_callbacks_ = has_callbacks_;
  copy.has_gpu_steps_ = has_gpu_steps_;
  for (const auto& callback : program_.callbacks) callback->note_update();
  struct Use {
    int* buffer;
    Touch touch;
  };
  std::vector<Use> uses;
  const auto add = [&](int& buffer, bool write, ir::Layout* layout = nullptr) {
    ir::Layout of_value = slots_[buffer].whole;
    uses.push_back({&buffer, {move(slots_[buffer], layout ? *layout : of_value), write}});
  };
  graph::for_each_node(
      copy.program_.nodes,
      [&](graph::Loop& loop) {
        for (std::size_t v = 0; v < loop.views.size(); ++v)
          add(loop.views[v].buffer, loop.writes(v), &loop.views[v].layout);
        for (int& result : loop.results) add(result, true);
        if (loop.end) add(loop.end->buffer, false);
      },
      [&](graph::Control& control) {
        if (control.condition) add(*control.condition, false);
        if (control.passes) add(*control.passes, true);
      });
  std::ranges::stable_sort(uses, {},
                           [](const Use& use) { return *use.buffer; });  // keeps the signature
  for (const auto& [buffer, touch] : uses) {
    const Slot& slot = slots_[*buffer];
    if (frees_survivors ? slot.is_made_here() : slot.is_local())
      copy.declare(touch.storage, slot.whole);
    *buffer = copy.slot_of(touch.storage, touch.write);
  }
  copy.describe_buffers();
  return copy;
}

Recording::Mark Recording::mark() const {
  return {program_.nodes.size(),     program_.numbers.size(),   slots_.size(),
          program_.callbacks.size(), program_.transfers.size(), program_.tokens};
}

Recording::Released Recording::truncate(const Mark& mark) {
  node_count_ -= count_nodes(std::span(program_.nodes).subspan(mark.nodes));
  program_.nodes.resize(mark.nodes);
  program_.numbers.resize(mark.numbers);
  program_.tokens = mark.tokens;
  for (std::size_t k = mark.slots; !slot_index_.empty() && k < slots_.size(); ++k)
    slot_index_.erase(&slots_[k].storage());
  Released released;
  move_tail(slots_, mark.slots, released.slots);
  move_tail(program_.callbacks, mark.callbacks, released.callbacks);
  move_tail(program_.transfers, mark.transfers, released.transfers);
  return released;
}

std::vector<graph::Node> Recording::take_nodes(std::size_t first) {
  std::vector<graph::Node> taken;
  std::ranges::move(std::span(program_.nodes).subspan(first), std::back_inserter(taken));
  program_.nodes.resize(first);
  node_count_ -= count_nodes(taken);
  return taken;
}

void Recording::append_nodes(std::vector<graph::Node> nodes) {
  node_count_ += count_nodes(nodes);
  std::ranges::move(nodes, std::back_inserter(program_.nodes));
}

void Recording::exchange_storages(int a, int b) {
  if (!slot_index_.empty()) {
    index_slots();
    std::swap(slot_index_[&slots_[a].storage()], slot_index_[&slots_[b].storage()]);
  }
  slots_[a].exchange_storage(slots_[b]);
}

Recording::Released Recording::clear() {
  program_.buffers.clear();
  program_.numbers.clear();
  program_.nodes.clear();
  if (!slot_index_.empty()) slot_index_.clear();
  node_count_ = 0;
  ++clears_;
  may_fail_ = has_callbacks_ = has_gpu_steps_ = false;
  program_.tokens = 0;
  Released released;
  released.slots.reserve(slots_.size());
  released.slots.swap(slots_);
  released.callbacks.swap(program_.callbacks);
  released.transfers.swap(program_.transfers);
  return released;
}

std::vector<Storage*> Recording::storages() const {
  std::vector<Storage*> all(slots_.size());
  std::ranges::transform(slots_, all.begin(), [](const Slot& slot) { return &slot.storage(); });
  return all;
}

}  // namespace sennit::runtime
