// Communicator::allocate
#include <algorithm>

#include "comm/collectives/collective.hpp"
#include "runtime/api/transfers.hpp"
#include "runtime/api/views.hpp"
#include "support/memory.hpp"

namespace sennit::detail {

using comm::Mapping;

Handle allocate_shared(const CommunicatorRef& group, const Label& label, ElementType element,
                       std::span<const Bound> extents) {
  const Source source{"allocate", std::string(label.text), label.where};
  runtime::check_may_look(source);
  comm::Wiring& wiring = group->wiring;
  if (wiring.size == 1 || !wiring.is_one_node() || group->gpu)
    return Handle::allocate(label, element, extents);
  Layout layout;
  try {
    layout = runtime::packed_layout(source, element, extents);
    std::byte* unused = nullptr;
    runtime::look_for_transfer(source, {{{&group->token, runtime::TransferUse::Kind::Change}}},
                               &unused);
  } catch (const std::exception& error) {
    group->refuse(error.what());
    throw;
  }

  const auto array = std::make_shared<comm::SharedArray>();
  array->by_rank.resize(wiring.size);
  Mapping& own = array->by_rank[wiring.rank];
  own = Mapping::offer(ir::bytes_of(layout).hi + cache_line_bytes);
  const std::vector<Mapping::Address> addresses = gather(group, source, own.address());
  for (int peer = 0; peer < wiring.size; ++peer) {
    if (peer != wiring.rank) array->by_rank[peer] = Mapping::of_peer(addresses[peer]);
  }
  const auto first_missing =
      std::ranges::find(array->by_rank, nullptr, &Mapping::data) - array->by_rank.begin();
  if (const auto missing = std::ranges::min(gather(group, source, first_missing));
      missing < wiring.size)
    fail(source, "out of memory: the part of rank {} cannot be allocated, or cannot be shared",
         missing);
  own.withdraw_offer();

  const comm::Lock lock = group->enter(source);
  array->number = ++wiring.arrays_made;
  std::erase_if(wiring.arrays, [](const auto& entry) { return entry.second.expired(); });
  wiring.arrays[own.data()] = array;
  return runtime::adopt_memory(label, layout, own.data(), array);
}

}  // namespace sennit::detail
