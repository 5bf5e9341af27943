// The library that `sennit mpi` preloads. The program's MPI may be of any kind, and may be loaded
// late, so this knows no mpi.h and needs no library. At a function's first call it finds that MPI,
// and loads the rest of this folder as built for it.
//
// It defines the PMPI_ names as well as the MPI_ ones, since Fortran's bindings and profilers call
// those.
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

/// Every argument is an integer or a pointer, and travels in a word of its own whatever its type.
using Word = void*;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word);
using Path = std::array<char, PATH_MAX + NAME_MAX>;

/// Of the loaded object with that number. False if there are fewer.
bool name_of_object(int number, Path& name) {
  struct Search {
    int left;
    Path& name;
  } search{number, name};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    auto& [left, found] = *static_cast<Search*>(data);
    if (left-- > 0) return 0;
    std::snprintf(found.data(), found.size(), "%s", object->dlpi_name);
    return 1;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

/// The library that holds MPI itself, if there is one. Python keeps it out of the global symbols.
Dl_info find_mpi() {
  Dl_info mpi{};
  Path name;
  for (int number = 0; !mpi.dli_fname && name_of_object(number, name); ++number) {
    void* const object = dlopen(name[0] != '\0' ? name.data() : nullptr, RTLD_LAZY | RTLD_NOLOAD);
    if (!object) continue;
    if (const void* function = dlsym(object, "PMPI_Comm_test_inter")) dladdr(function, &mpi);
    dlclose(object);
  }
  return mpi;
}

/// The version in a library's name stands for its binary interface.
const char* family_of(const char* path, void* mpi) {
  if (dlsym(mpi, "ompi_mpi_comm_world")) return std::strstr(path, ".so.40") ? "openmpi" : nullptr;
  return std::strstr(path, ".so.12") ? "mpich" : nullptr;
}

struct Libraries {
  void* mpi = nullptr;
  void* base_of_mpi = nullptr;
  void* ours = nullptr;
};

Libraries load_libraries() {
  const Dl_info found = find_mpi();
  void* const mpi =
      found.dli_fname ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : nullptr;
  if (!mpi) return {};
  Path path{};
  const char* const family =
      family_of(realpath(found.dli_fname, path.data()) ? path.data() : found.dli_fname, mpi);
  if (!family) {
    std::fprintf(stderr, "sennit mpi: %s is neither Open MPI 3 to 5 nor MPICH; it gets all calls\n",
                 found.dli_fname);
    return {mpi, found.dli_fbase};
  }
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load_libraries), &self);
  void* ours = nullptr;
  if (realpath(self.dli_fname, path.data())) {
    std::snprintf(std::strrchr(path.data(), '/'), NAME_MAX, "/libsennit_pmpi_%s.so", family);
    ours = dlopen(path.data(), RTLD_NOW);
  }
  if (ours) return {mpi, found.dli_fbase, ours};
  // Other ranks may have loaded it, and would wait for this one.
  std::fprintf(stderr,
               "sennit mpi: %s. If Sennit was built without this MPI, build Sennit again: with "
               "pip, add --force-reinstall --no-deps --no-cache-dir\n",
               dlerror());
  std::exit(2);
}

/// `name` is such as "PMPI_Bcast".
[[gnu::noinline]] Function look_up(const char* name, bool is_profiling_name) {
  static const Libraries libraries = load_libraries();
  void* found = dlsym(RTLD_NEXT, is_profiling_name ? name : name + 1);
  Dl_info holder{};
  // A profiler's wrapper keeps its turn, and then calls the PMPI_ name.
  const bool is_wrapped = !is_profiling_name && found && dladdr(found, &holder) != 0 &&
                          holder.dli_fbase != libraries.base_of_mpi;
  if (libraries.mpi && !is_wrapped) {
    std::array<char, 64> own_name{};
    std::snprintf(own_name.data(), own_name.size(), "sennit_%s", name + std::strlen("PMPI_"));
    found = libraries.ours ? dlsym(libraries.ours, own_name.data()) : dlsym(libraries.mpi, name);
  }
  if (found) return reinterpret_cast<Function>(found);
  std::fprintf(stderr, "sennit mpi: the program calls %s, which its MPI lacks\n", name + 1);
  std::exit(2);
}

}  // namespace

#define SENNIT_FORWARD(symbol, name, is_profiling_name)                                        \
  extern "C" [[gnu::visibility("default")]] int symbol(Word a, Word b, Word c, Word d, Word e, \
                                                       Word f, Word g) {                       \
    static std::atomic<Function> known{nullptr};                                               \
    Function target = known.load(std::memory_order_acquire);                                   \
    if (!target) known = target = look_up(name, is_profiling_name);                            \
    return target(a, b, c, d, e, f, g);                                                        \
  }
#define SENNIT_TAKE(call)                          \
  SENNIT_FORWARD(MPI_##call, "PMPI_" #call, false) \
  SENNIT_FORWARD(PMPI_##call, "PMPI_" #call, true)
/// One rank may call the form for large counts while another calls the plain one.
#define SENNIT_TAKE_BOTH(call) SENNIT_TAKE(call) SENNIT_TAKE(call##_c)

// NOLINTBEGIN(readability-identifier-naming)
SENNIT_TAKE(Init)
SENNIT_TAKE(Init_thread)
SENNIT_TAKE(Comm_free)
SENNIT_TAKE(Comm_disconnect)
SENNIT_TAKE(Iprobe)
SENNIT_TAKE(Improbe)
SENNIT_TAKE(Barrier)
SENNIT_TAKE_BOTH(Allreduce)
SENNIT_TAKE_BOTH(Reduce)
SENNIT_TAKE_BOTH(Reduce_scatter)
SENNIT_TAKE_BOTH(Reduce_scatter_block)
SENNIT_TAKE_BOTH(Bcast)
SENNIT_TAKE_BOTH(Allgather)
SENNIT_TAKE_BOTH(Alltoall)
// NOLINTEND(readability-identifier-naming)
