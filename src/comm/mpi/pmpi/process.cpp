#include "comm/mpi/pmpi/process.hpp"

#include <array>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <utility>

#include "comm/mpi/pmpi/report.hpp"
#include "support/for_bindings.hpp"

namespace sennit::pmpi {
namespace {

/// An MPI that takes a GPU's memory has loaded its driver by the end of MPI_Init.
void* if_loaded(const char* library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD); }

}  // namespace

Process::Process() {
  is_reporting = detail::explains_at_exit();
  const char* const paths = std::getenv("SENNIT_MPI_PLANS");  // from `sennit mpi --plan`
  std::istringstream lines(paths ? paths : "");
  for (std::string path; std::getline(lines, path);) plans.push_back(collective::Plan::load(path));

  check(PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &silent_));
  check(PMPI_Comm_group(silent_, &node));
  if (void* const cuda = if_loaded("libcuda.so.1"))
    cuda_attributes_ =
        reinterpret_cast<decltype(cuda_attributes_)>(dlsym(cuda, "cuPointerGetAttributes"));
  std::array<int, 2> gpus{
      cuda_attributes_ ? 1 : 0,
      if_loaded("libhsa-runtime64.so.1") || if_loaded("libze_loader.so.1") ? 1 : 0};
  check(own_all_reduce(MPI_IN_PLACE, gpus.data(), gpus.size(), MPI_INT, MPI_MAX, silent_));
  may_have_cuda_buffers = gpus[0] != 0;
  may_have_other_gpu_buffers = gpus[1] != 0;

  // MPI_Finalize deletes these attributes first, and the oldest of them last.
  int key = 0;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish, &key, nullptr));
  check(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  check(PMPI_Comm_free_keyval(&key));
}

void Process::start() { running = new Process; }

int Process::finish(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  int rank = 0, ranks = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (is_reporting && rank == 0) print_report(ranks, running->plans);
  const std::unique_ptr<Process> ended(std::exchange(running, nullptr));
  PMPI_Group_free(&ended->node);
  return PMPI_Comm_free(&ended->silent_);
}

void Process::progress() const {
  int found = 0;
  own_probe(MPI_ANY_SOURCE, MPI_ANY_TAG, silent_, &found, MPI_STATUS_IGNORE);
}

bool Process::is_on_device(const void* buffer) const {
  constexpr int memory_type = 2, on_device = 2;  // as in cuda.h
  int type = 0;
  void* answer = &type;
  return cuda_attributes_ && buffer != MPI_IN_PLACE &&
         cuda_attributes_(1, &memory_type, &answer, buffer) == 0 && type == on_device;
}

}  // namespace sennit::pmpi
