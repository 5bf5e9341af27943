// An all-gather of the library's own, on host memory.
#pragma once

#include "comm/collectives/collective.hpp"

namespace sennit::comm {

inline void gather_in_place(const std::shared_ptr<CommunicatorState>& group, const Source& source,
                            void* all, std::int64_t bytes_each) {
  const ir::Layout part{.extents = {bytes_each}, .strides = {1}, .rank = 1, .type = ir::Type::U8};
  ir::Layout whole = part;
  whole.extents[0] *= group->wiring.size;
  auto* const bytes = static_cast<std::byte*>(all);
  Lock lock = group->enter(source);
  Collective(group,
             {source, {Spec::Call::AllGather, payload_of(part)}, {&part, &whole}, nullptr, true})
      .run(lock, std::array{bytes + group->wiring.rank * bytes_each, bytes});
}

template <class T>
std::vector<T> gather(const std::shared_ptr<CommunicatorState>& group, const Source& source,
                      const T& own) {
  std::vector<T> all(group->wiring.size, own);
  gather_in_place(group, source, all.data(), sizeof own);
  return all;
}

}  // namespace sennit::comm
