// MPI's collectives under `sennit mpi`, beside the same MPI's own, in one run:
//   mpirun -n 2 sennit mpi mpi_collectives [CALL...]
// Each call follows a rewrite of its input, whose own time is taken off.
#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <functional>
#include <string_view>
#include <vector>

namespace {

/// Both ways to call a function. Asked of MPI's own library, dlsym passes over a preloaded one.
template <class Function>
std::array<Function*, 2> own_and_preloaded(const char* name, Function* linked) {
  Dl_info mpi{};
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &mpi);
  return {reinterpret_cast<Function*>(dlsym(dlopen(mpi.dli_fname, RTLD_LAZY), name)), linked};
}

using Call = std::function<void(int version, float* in, float* out, int count)>;

struct Subject {
  const char* name;
  bool has_share_for_each = false;  // in its input
  Call call;
};

std::vector<Subject> subjects(int ranks) {
  MPI_Comm world = MPI_COMM_WORLD;
  const auto all_reduce = own_and_preloaded("MPI_Allreduce", MPI_Allreduce);
  const auto reduce = own_and_preloaded("MPI_Reduce", MPI_Reduce);
  const auto scatter = own_and_preloaded("MPI_Reduce_scatter", MPI_Reduce_scatter);
  const auto broadcast = own_and_preloaded("MPI_Bcast", MPI_Bcast);
  const auto all_gather = own_and_preloaded("MPI_Allgather", MPI_Allgather);
  const auto all_to_all = own_and_preloaded("MPI_Alltoall", MPI_Alltoall);
  const auto barrier = own_and_preloaded("MPI_Barrier", MPI_Barrier);
  return {
      {"allreduce", false,
       [=](int v, float* in, float* out, int n) {
         all_reduce[v](in, out, n, MPI_FLOAT, MPI_SUM, world);
       }},
      {"in-place", false,
       [=](int v, float* in, float*, int n) {
         all_reduce[v](MPI_IN_PLACE, in, n, MPI_FLOAT, MPI_SUM, world);
       }},
      {"reduce", false,
       [=](int v, float* in, float* out, int n) {
         reduce[v](in, out, n, MPI_FLOAT, MPI_SUM, 0, world);
       }},
      {"reduce-scatter", true,
       [=, counts = std::vector<int>(ranks)](int v, float* in, float* out, int n) mutable {
         std::ranges::fill(counts, n);
         scatter[v](in, out, counts.data(), MPI_FLOAT, MPI_SUM, world);
       }},
      {"broadcast", false,
       [=](int v, float* in, float*, int n) { broadcast[v](in, n, MPI_FLOAT, 0, world); }},
      {"all-gather", false,
       [=](int v, float* in, float* out, int n) {
         all_gather[v](in, n, MPI_FLOAT, out, n, MPI_FLOAT, world);
       }},
      {"all-to-all", true,
       [=](int v, float* in, float* out, int n) {
         all_to_all[v](in, n, MPI_FLOAT, out, n, MPI_FLOAT, world);
       }},
      {"barrier", false, [=](int v, float*, float*, int) { barrier[v](world); }},
  };
}

[[gnu::noinline]] void rewrite(float* data, int count, int rank) {
#pragma omp simd
  for (int k = 0; k < count; ++k) data[k] = static_cast<float>((k + 7 * rank) & 1023);
}

/// From a barrier until the slowest rank has ended.
double seconds_for(const std::function<void()>& action, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int call = 0; call < calls; ++call) action();
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds / calls;
}

struct Row {
  double mpi_seconds;
  double gain;
  bool is_right;
};

Row measure(const Subject& subject, int count, int rank, int ranks) {
  constexpr int rounds = 15, calls_to_warm = 16;
  constexpr double seconds_each = 0.002;
  const int inputs = subject.has_share_for_each ? count * ranks : count;
  std::vector<float> in(inputs), out(std::size_t{1} * count * ranks);
  const auto version = [&](int v) {
    return [&, v] {
      rewrite(in.data(), inputs, rank);
      if (v < 2) subject.call(v, in.data(), out.data(), count);
    };
  };
  std::array<std::vector<float>, 2> results;
  for (const int v : {0, 1}) {
    std::ranges::fill(out, 0.0F);
    seconds_for(version(v), calls_to_warm);
    results[v] = in;
    results[v].insert(results[v].end(), out.begin(), out.end());
  }
  int wrong = results[0] == results[1] ? 0 : 1;
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  const int calls = 2 + static_cast<int>(seconds_each / seconds_for(version(0), calls_to_warm));
  std::vector<Row> rows;
  for (int round = 0; round < rounds; ++round) {
    const double rewriting = seconds_for(version(2), calls);
    const double mpi = seconds_for(version(0), calls) - rewriting;
    rows.push_back({mpi, mpi / (seconds_for(version(1), calls) - rewriting), wrong == 0});
  }
  std::ranges::sort(rows, {}, &Row::gain);
  return rows[rounds / 2];
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::vector<std::string_view> names(argv + 1, argv + argc);
  bool all_right = true;
  for (const Subject& subject : subjects(ranks)) {
    if (!names.empty() && std::ranges::count(names, subject.name) == 0) continue;
    const int most_bytes = subject.name == std::string_view("barrier") ? 8 : 16 << 20;
    double logarithms = 0, least = INFINITY, sizes = 0;
    for (int bytes = 8; bytes <= most_bytes; bytes *= 2, ++sizes) {
      const Row row = measure(subject, bytes / 4, rank, ranks);
      logarithms += std::log(row.gain);
      least = std::min(least, row.gain);
      all_right &= row.is_right;
      if (rank == 0)
        std::printf("%-15s %9d bytes a share: MPI %9.2f us, Sennit %5.2fx%s\n", subject.name, bytes,
                    row.mpi_seconds * 1e6, row.gain, row.is_right ? "" : "  WRONG RESULT");
    }
    if (rank == 0)
      std::printf("%-15s geometric mean %.2fx, least %.2fx\n", subject.name,
                  std::exp(logarithms / sizes), least);
  }
  MPI_Finalize();
  return all_right ? 0 : 1;
}
