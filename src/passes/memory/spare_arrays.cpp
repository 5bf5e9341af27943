#include "passes/memory/spare_arrays.hpp"

#include <algorithm>

namespace sennit::passes {
namespace {

/// The views of one buffer in the plain loops of a body.
struct Users {
  std::size_t first = 0;  // these two are steps
  std::size_t last = 0;
  std::vector<std::pair<KernelStep*, std::size_t>> views;

  [[nodiscard]] bool all_have(const ir::Layout& layout) const {
    return std::ranges::all_of(
        views, [&](const auto& use) { return use.first->views[use.second].layout == layout; });
  }
};

std::map<int, Users> users_in(std::vector<Step>& body) {
  std::map<int, Users> all;
  for (std::size_t at = 0; at < body.size(); ++at) {
    auto* launch = std::get_if<KernelStep>(&body[at]);
    for (std::size_t v = 0; launch && launch->role == Role::Loop && v < launch->views.size(); ++v) {
      Users& users = all[launch->views[v].buffer];
      if (users.views.empty()) users.first = at;
      users.last = at;
      users.views.emplace_back(launch, v);
    }
  }
  return all;
}

/// Whether each element of the one view goes to the same place in the other.
bool is_element_for_element(const CopiedElement& copied, const ir::Layout& from,
                            const ir::Layout& to) {
  const auto indices = std::span(copied.store.indices).first(to.rank);
  return from.rank == to.rank && from.extents == to.extents && to.size() == copied.box.size() &&
         copied.load.indices == copied.store.indices &&
         std::ranges::all_of(indices, [](const auto& index) { return index.has_value(); });
}

}  // namespace

std::vector<Copy> move_to_spare_arrays(std::vector<Step>& body, Schedule& schedule,
                                       std::map<int, int>& uses,
                                       const std::function<bool(int)>& can_move) {
  std::map<int, Users> all_users = users_in(body);
  std::vector<Copy> copies;
  std::map<int, std::size_t> last_use;  // by spare
  for (std::size_t at = 0; at < body.size(); ++at) {
    for (const CopiedElement& copied : elements_copied(body[at], schedule)) {
      const auto& launch = std::get<KernelStep>(body[at]);
      const auto layout_of = [&](const Access& access) {
        return launch.views[launch.kernel.body[access.instr].imm].layout;
      };
      const ir::Layout from = layout_of(copied.load), to = layout_of(copied.store);
      const int temporary = copied.load.buffer, target = copied.store.buffer;
      const BufferInfo info = schedule.buffers[temporary];
      const Users& users = all_users[temporary];
      if (!info.is_scratch() || info.is_merged || info.exposed || !can_move(target) ||
          users.last != at || std::ssize(users.views) != uses[temporary] || !users.all_have(from) ||
          !is_element_for_element(copied, from, to))
        continue;

      auto copy = std::ranges::find_if(copies, [&](const Copy& each) {
        return each == Copy{each.from, target, copied.array, copied.box} &&
               last_use[each.from] < users.first;
      });
      if (copy == copies.end()) {
        const int spare = schedule.add_buffer(info.label, {.bytes = schedule.buffers[target].bytes,
                                                           .is_array = true,
                                                           .kept = false,
                                                           .fresh = true});
        copy = copies.insert(copy, {spare, target, copied.array, copied.box});
      }
      last_use[copy->from] = at;
      uses[copy->from] += std::exchange(uses[temporary], 0);
      for (const auto& [user, view] : users.views) {
        user->views[view] = {copy->from, to};
        user->kernel.views[view].unit_stride = ir::param_for(to).unit_stride;
      }
    }
  }
  return copies;
}

}  // namespace sennit::passes
