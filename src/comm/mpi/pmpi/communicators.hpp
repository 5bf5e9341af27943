// Which of the program's communicators have a NodeGroup. A group costs a millisecond and megabytes,
// so a freed communicator's goes to the next that has the same ranks.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "comm/mpi/pmpi/own_mpi.hpp"
#include "comm/mpi/pmpi/race.hpp"
#include "comm/mpi/pmpi/report.hpp"

namespace sennit::pmpi {

struct Group {
  std::vector<int> members;  // by their ranks on the node
  std::int64_t number = 0;   // the same on all of them
  std::unique_ptr<detail::NodeGroup> collectives;
  /// By CollectiveKind, and by the bits in a share's size.
  std::array<std::array<Race, 64>, static_cast<int>(detail::CollectiveKind::Broadcast) + 1> races;
};

/// Kept as an attribute of an MPI_Comm, whose collectives one thread at a time may call.
class Communicator {
 public:
  static void start();
  /// For an MPI_Comm that is not null. Null while it is being freed: the callbacks of the program's
  /// attributes may still make calls then, before or after this one has gone.
  static Communicator* of(MPI_Comm comm);
  /// Calls `free`, which is MPI's own.
  static int free_by(int (*free)(MPI_Comm*), MPI_Comm* comm);

  /// `Taken` if there is a `group` for this call, of so many bytes. It may wait for all ranks.
  Outcome admit(std::int64_t bytes, bool has_root) {
    return group ? Outcome::Taken : admit_slowly(bytes, has_root);
  }

  [[nodiscard]] bool is_inter() const { return obstacle_ == Outcome::Intercommunicator; }

  MPI_Comm comm;
  int rank = 0;
  int size = 0;
  std::unique_ptr<Group> group;

 private:
  explicit Communicator(MPI_Comm handle);
  static int on_free(MPI_Comm comm, int key, void* value, void* extra);
  Outcome admit_slowly(std::int64_t bytes, bool has_root);
  void find_group();
  void make_group(std::int64_t number);

  Outcome obstacle_ = Outcome::Taken;  // that will never go
  std::vector<int> members_;
  std::int64_t work_ = 0;  // in small calls, that has gone to MPI since the ranks last tried
  bool has_tried_ = false;
};

}  // namespace sennit::pmpi
