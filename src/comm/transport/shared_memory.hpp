// Memory that a node's ranks share. It has no name, so nothing is left behind however they end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace sennit::comm {

class Mapping {
 public:
  /// How another process finds it, for as long as it is offered.
  struct Address {
    std::int64_t process = 0;
    std::int64_t descriptor = -1;
    std::int64_t bytes = 0;
    std::int64_t inode = 0;  // in another namespace, those numbers may name something else
  };

  Mapping() = default;
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), address_(std::exchange(other.address_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(address_, other.address_);
    return *this;
  }
  ~Mapping();

  /// These give an empty one if the system refuses. This is zeroed, and reserved now, so that a
  /// shortage is not a SIGBUS later.
  static Mapping offer(std::int64_t bytes);
  static Mapping of_peer(const Address& address);
  static Mapping of_file(int descriptor, std::int64_t bytes);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] const Address& address() const { return address_; }
  void withdraw_offer();

 private:
  void map(int descriptor, std::int64_t bytes);

  std::byte* data_ = nullptr;
  Address address_;
};

/// What one collective `allocate` made.
struct SharedArray {
  std::int64_t number = 0;  // the same on every rank
  std::vector<Mapping> by_rank;
};

/// Equal for processes that could share memory, and that a network would take for one host.
std::uint64_t node_identity();

}  // namespace sennit::comm
