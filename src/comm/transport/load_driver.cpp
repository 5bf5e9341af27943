#include <dlfcn.h>

#include <filesystem>
#include <string_view>

#include "comm/mpi/driver.hpp"
#include "support/error.hpp"
#include "support/process/library_folder.hpp"
#include "support/process/limits.hpp"

namespace sennit::comm {
namespace {

bool holds_mpi() { return dlsym(RTLD_DEFAULT, "MPI_Initialized") != nullptr; }

/// Most other MPIs keep to MPICH's binary interface.
std::string_view family_of_mpi() {
  if (holds_mpi()) return dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") ? "openmpi" : "mpich";
  const std::string_view launcher = launched_job().launcher;
  if (launcher.starts_with("OMPI_")) return "openmpi";
  return launcher == "PMI_RANK" && SENNIT_HAS_MPICH ? "mpich" : SENNIT_FIRST_MPI;
}

}  // namespace

bool is_mpi_wanted() { return holds_mpi() || !launched_job().launcher.empty(); }

void fail_to_find_ranks() {
  const Job job = launched_job();
  if (job.launcher == srun_without_pmi) {
    fail(
        "srun started {} tasks with no PMI, so MPI cannot connect them. Use srun --mpi=pmix or "
        "--mpi=pmi2, or mpirun; or, to run each task alone, unset SLURM_STEP_NUM_TASKS",
        job.size);
  }
  fail(
      "the launcher started {} ranks, but MPI finds this one alone: they are of different MPIs. "
      "Use the mpirun of the MPI that the program is linked with",
      job.size);
}

Driver& load_driver() {
  const std::string_view family = family_of_mpi();
  // Open MPI would abort. Some MPICHs, such as Cray's, reach srun in a way of their own.
  if (family == "openmpi" && !holds_mpi() && launched_job().launcher == srun_without_pmi)
    fail_to_find_ranks();
  const std::filesystem::path path = library_folder / fmt::format("libsennit_{}.so", family);
  // Open MPI's own plug-ins look for it among the global symbols.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = library ? dlsym(library, driver_entry) : nullptr;
  if (!entry) {
    fail(
        "this program runs under {0}, which Sennit cannot load: {1}. If Sennit was built without "
        "{0}, install that and build Sennit again: with pip, add --force-reinstall --no-deps "
        "--no-cache-dir",
        family == "openmpi" ? "Open MPI" : "MPICH", dlerror());
  }
  return *reinterpret_cast<Driver* (*)()>(entry)();
}

}  // namespace sennit::comm
