// A socket between each two ranks of one machine.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stand_in {

class Mesh {
 public:
  /// By peer.
  using Frames = std::map<int, std::string>;

  Mesh() = default;
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh();

  /// Waits for all ranks that give the same name. False if they do not come.
  bool connect(const std::string& name, int rank, int ranks);
  /// Gives each of those peers its frame, and takes one from it. Empty if one has gone, or on
  /// `stop`.
  std::optional<Frames> swap(const Frames& frames, const std::atomic<bool>& stop) const;

 private:
  int rank_ = 0;
  std::vector<int> sockets_;
};

}  // namespace stand_in
