// For each of Kokkos's policies: the loop's range, and how one iteration calls the functor.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "sennit/plain/launch.hpp"

namespace sennit {
namespace plain {

struct TeamOfOne;

}  // namespace plain
}  // namespace sennit

/// Every HostThreadTeamMember is a friend of HostThreadTeamData.
template <>
class Kokkos::Impl::HostThreadTeamMember<sennit::plain::TeamOfOne> {
 public:
  static constexpr std::size_t reduce_bytes = 512;

  static void give_scratch(HostThreadTeamData& data, std::size_t bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the lifter knows this address
    data.m_scratch = reinterpret_cast<std::int64_t*>(sennit::plain::scratch_address);
    data.m_team_scratch = data.m_scratch;
    data.m_team_shared = reduce_bytes / sizeof(std::int64_t);
    data.m_thread_local = static_cast<int>((reduce_bytes + bytes + 15) / 16 * 2);
  }
};

namespace sennit {
namespace plain {

template <class Tag>
struct WithTag {
  template <class Functor, class... Args>
  static void call(const Functor& functor, Args&&... args) {
    const Tag tag{};
    functor(tag, std::forward<Args>(args)...);
  }
};

template <>
struct WithTag<void> {
  template <class Functor, class... Args>
  static void call(const Functor& functor, Args&&... args) {
    functor(std::forward<Args>(args)...);
  }
};

/// A body reads it as a part of the closure.
template <class Policy>
class Iterator;

template <class... Traits>
class Iterator<Kokkos::RangePolicy<Traits...>> {
  using Policy = Kokkos::RangePolicy<Traits...>;

 public:
  template <class Functor>
  Iterator(const Policy&, const Functor&) {}

  void describe(const Policy& policy, Loop& loop) const {
    loop.lo[0] = policy.begin();
    loop.hi[0] = policy.end();
    if (std::is_unsigned<typename Policy::member_type>::value && (loop.lo[0] | loop.hi[0]) < 0)
      loop.refusal = "its range is too long";
  }

  template <class Functor, class... Rest>
  void call(const Functor& functor, const std::int64_t* indices, Rest&&... rest) const {
    auto index = static_cast<typename Policy::member_type>(indices[0]);
    WithTag<typename Policy::work_tag>::call(functor, index, std::forward<Rest>(rest)...);
  }
};

/// Sennit's last dimension is the innermost, so those of a left-first policy are reversed.
template <class... Traits>
class Iterator<Kokkos::MDRangePolicy<Traits...>> {
  using Policy = Kokkos::MDRangePolicy<Traits...>;
  static constexpr int rank = Policy::rank;
  static constexpr bool is_left =
      static_cast<int>(Policy::inner_direction) == static_cast<int>(Kokkos::Iterate::Left);

  static constexpr int place_of(int d) { return is_left ? rank - 1 - d : d; }

  template <class Functor, int... D, class... Rest>
  static void call(std::integer_sequence<int, D...>, const Functor& functor,
                   const std::int64_t* indices, Rest&&... rest) {
    using Index = typename Policy::index_type;
    std::array<Index, rank> point{{static_cast<Index>(indices[place_of(D)])...}};
    WithTag<typename Policy::work_tag>::call(functor, point[D]..., std::forward<Rest>(rest)...);
  }

 public:
  template <class Functor>
  Iterator(const Policy&, const Functor&) {}

  void describe(const Policy& policy, Loop& loop) const {
    loop.rank = rank;
    bool has_depth = false;  // a tile has several steps in an outer dimension
    int cut = 0;
    for (int place = 0; place < rank; ++place) {
      const int d = place_of(place);
      loop.lo[place] = policy.m_lower[d];
      loop.hi[place] = policy.m_upper[d];
      const bool is_cut = policy.m_tile[d] < loop.hi[place] - loop.lo[place];
      if (is_cut && has_depth) loop.is_row_major = false;
      cut += is_cut;
      has_depth = has_depth || policy.m_tile[d] > 1;
    }
    if (cut > 1 &&
        static_cast<int>(Policy::outer_direction) != static_cast<int>(Policy::inner_direction))
      loop.is_row_major = false;
  }

  template <class Functor, class... Rest>
  void call(const Functor& functor, const std::int64_t* indices, Rest&&... rest) const {
    call(std::make_integer_sequence<int, rank>(), functor, indices, std::forward<Rest>(rest)...);
  }
};

/// With one thread in a team, Kokkos's own nested ranges become plain loops, and barriers vanish.
template <class... Traits>
class Iterator<Kokkos::TeamPolicy<Traits...>> {
  using Policy = Kokkos::TeamPolicy<Traits...>;
  using Team = Kokkos::Impl::HostThreadTeamMember<TeamOfOne>;

 public:
  template <class Functor>
  Iterator(const Policy& policy, const Functor& functor)
      : league_size_(policy.league_size()),
        scratch_bytes_(policy.scratch_size(0) + policy.scratch_size(1) +
                       Kokkos::Impl::FunctorTeamShmemSize<Functor>::value(functor, 1)) {}

  void describe(const Policy& policy, Loop& loop) const {
    loop.hi[0] = league_size_;
    loop.scratch_bytes = Team::reduce_bytes + (scratch_bytes_ + 15) / 16 * 16;
    if (policy.team_size() != 1) loop.refusal = "its teams have several threads";
  }

  template <class Functor, class... Rest>
  void call(const Functor& functor, const std::int64_t* indices, Rest&&... rest) const {
    Kokkos::Impl::HostThreadTeamData data;
    Team::give_scratch(data, scratch_bytes_);
    WithTag<typename Policy::work_tag>::call(
        functor, typename Policy::member_type(data, static_cast<int>(indices[0]), league_size_),
        std::forward<Rest>(rest)...);
  }

 private:
  int league_size_;
  std::size_t scratch_bytes_;
};

}  // namespace plain
}  // namespace sennit
