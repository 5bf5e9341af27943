// A user's compiled function, as a graph holds it and a backend calls it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/types.hpp"

namespace sennit::detail {
class Storage;
}  // namespace sennit::detail

namespace sennit::graph {

/// One running tile's link to the kernels before and after it.
class Signals {
 public:
  virtual ~Signals() = default;
  virtual void launch_dependents() = 0;
  /// Throws if one of them failed.
  virtual void wait_for_dependencies() = 0;
};

struct Call {
  const ir::Box& tile;
  std::span<std::byte* const> views;  // each declared view's first element
  Signals* signals = nullptr;         // null if nothing overlaps it
  std::optional<void*> stream;        // if so, `views` are on the GPU, and it enqueues on this
  bool is_capturing = false;          // that stream
};

class Callback {
 public:
  virtual ~Callback() = default;
  /// Throws only a Thrown (see support/error.hpp).
  virtual void call(const Call& call) const = 0;
  /// Whether it could stand in for `other`, given the same views.
  [[nodiscard]] virtual bool does_same_as(const Callback& other) const { return this == &other; }
  /// How many of the handles to `storage` are known to be inside it.
  [[nodiscard]] virtual int handles_to(const detail::Storage& /*storage*/) const { return 0; }
  /// A graph that holds it has been pointed at other views.
  virtual void note_update() const {}
  /// A line for `explain()`, or nothing.
  [[nodiscard]] virtual std::string_view remark() const { return {}; }
};

/// What a host step, a native kernel or a transfer declared.
struct Foreign {
  struct Use {
    bool write = false;
    std::int64_t reach = -1;  // of its reads, beyond a tile's own indices; negative for anywhere
    bool overwrites = false;  // it writes every element, and reads none
    bool operator==(const Use&) const = default;
  };

  enum class Place : std::uint8_t {
    Host,
    GpuKernel,  // its callback is a backend::cuda::UserKernel
    GpuStream,  // see Call::stream
  };

  int callback = 0;            // among the program's callbacks, or its transfers
  std::vector<Use> uses;       // by view
  std::size_t undeclared = 0;  // its last views: memory that a host step may change unannounced
  bool has_reach = false;
  bool programmatic = false;
  bool is_ours = false;  // it does only what it declares, and shares its own work out
  Place place = Place::Host;
};

}  // namespace sennit::graph
