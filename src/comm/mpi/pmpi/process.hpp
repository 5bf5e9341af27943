// What is set up once, from MPI_Init to MPI_Finalize.
#pragma once

#include <atomic>
#include <vector>

#include "comm/mpi/pmpi/own_mpi.hpp"
#include "sennit/collective/plan.hpp"

namespace sennit::pmpi {

class Process {
 public:
  /// Waits for all ranks of MPI_COMM_WORLD.
  static void start();
  /// Null unless MPI is running.
  static Process* get() { return running; }

  /// Lets MPI move the program's other messages.
  void progress() const;
  [[nodiscard]] bool is_on_device(const void* buffer) const;

  /// The ranks of MPI_COMM_WORLD on this node.
  MPI_Group node = MPI_GROUP_NULL;
  /// These two are alike on those ranks. Sennit can ask only CUDA where a buffer is.
  bool may_have_cuda_buffers = false;
  bool may_have_other_gpu_buffers = false;
  std::vector<collective::Plan> plans;
  /// Whether Sennit has taken a call since MPI last took in all messages.
  std::atomic<bool> owes_progress{false};

 private:
  Process();
  static int finish(MPI_Comm self, int key, void* value, void* extra);

  static inline Process* running = nullptr;
  MPI_Comm silent_ = MPI_COMM_NULL;  // no message comes on it, so a probe always makes progress
  int (*cuda_attributes_)(unsigned, const int*, void**, const void*) = nullptr;
};

}  // namespace sennit::pmpi
