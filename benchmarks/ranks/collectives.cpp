// Sennit's collectives beside MPI's. Each call follows a rewrite of its input, so that none finds
// its data already in a peer's cache; the time of the rewrite alone is then taken off.
#include <mpi.h>

#include <sennit/comm.hpp>

#include "benchmarks/ranks/timing.hpp"

namespace sennit::bench {
namespace {

using enum collective::Collective;

struct Buffers {
  Buffers(const View<float>& input, const View<float>& output)
      : in(input), out(output), in_pin(input.pin()), out_pin(output.pin()) {}

  View<float> in;
  View<float> out;
  Pin<float> in_pin;
  Pin<float> out_pin;
};

class Contest {
 public:
  Contest(collective::Collective collective, std::int64_t bytes,
          const std::optional<collective::Plan>& plan)
      : collective_(collective), options_{.plan = plan} {
    const bool in_place = collective == AllReduce || collective == Broadcast;
    const int shares = in_place ? 1 : world_.size();
    share_ =
        static_cast<int>(std::max<std::int64_t>(bytes / std::int64_t{sizeof(float)} / shares, 1));
    count = std::int64_t{share_} * shares;
    inputs_ = static_cast<int>(collective == AllGather ? share_ : count);
    for (const bool shared : {false, true, false}) {
      const auto make = [&](std::int64_t n) {
        return shared ? world_.allocate<float>("data", n) : View<float>("data", n);
      };
      const View<float> in = make(inputs_);
      buffers.emplace_back(in, in_place ? in : make(collective == ReduceScatter ? share_ : count));
    }
  }

  /// By plain stores, as a loop of the user's would. Sums of these are exact in any order.
  /// One copy serves all, since its time is taken off theirs.
  [[gnu::noinline]] void rewrite(const Buffers& data) const {
    float* const to = data.in_pin.data();
    const int offset = 7 * rank_;
#pragma omp simd
    for (int k = 0; k < inputs_; ++k) to[k] = static_cast<float>((k + offset) & 1023);
  }

  void by_mpi(const Buffers& data) const {
    float* const in = data.in_pin.data();
    float* const out = data.out_pin.data();
    switch (collective_) {
      case AllReduce:
        MPI_Allreduce(MPI_IN_PLACE, out, share_, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
      case AllGather:
        MPI_Allgather(in, share_, MPI_FLOAT, out, share_, MPI_FLOAT, MPI_COMM_WORLD);
        break;
      case ReduceScatter:
        MPI_Reduce_scatter_block(in, out, share_, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
      case AllToAll:
        MPI_Alltoall(in, share_, MPI_FLOAT, out, share_, MPI_FLOAT, MPI_COMM_WORLD);
        break;
      default: MPI_Bcast(out, share_, MPI_FLOAT, root_, MPI_COMM_WORLD);
    }
  }

  void by_sennit(const Buffers& data) const {
    switch (collective_) {
      case AllReduce: all_reduce(world_, data.out, options_); break;
      case AllGather: all_gather(world_, data.in, data.out, options_); break;
      case ReduceScatter: reduce_scatter(world_, data.in, data.out, options_); break;
      case AllToAll: all_to_all(world_, data.in, data.out, options_); break;
      default: broadcast(world_, data.out, root_, options_);
    }
  }

  std::int64_t count = 0;
  std::vector<Buffers> buffers;  // for MPI, from `allocate`, and ordinary

 private:
  Communicator world_ = Communicator::world();
  collective::Collective collective_;
  CollectiveOptions options_;
  int root_ = options_.plan ? std::max(options_.plan->verify().root, 0) : 0;
  int share_ = 0;
  int inputs_ = 0;
  int rank_ = world_.rank();
};

}  // namespace

CollectiveTimes time_collective(collective::Collective collective, std::int64_t bytes,
                                const std::optional<collective::Plan>& plan) {
  constexpr double seconds_each = 0.004;
  constexpr int rounds = 21;
  const Contest contest(collective, bytes, plan);
  const Buffers &mpis = contest.buffers[0], &shared = contest.buffers[1],
                &ordinary = contest.buffers[2];
  const Graph on_shared = capture([&] { contest.by_sennit(shared); });
  const Graph on_ordinary = capture([&] { contest.by_sennit(ordinary); });
  const auto after_rewriting = [&](const Buffers& data, auto call) {
    return std::function<void()>([&contest, &data, call] {
      contest.rewrite(data);
      call();
    });
  };
  std::vector<Timing> times = time_together(
      {after_rewriting(mpis, [&] { contest.by_mpi(mpis); }),
       after_rewriting(shared, [&] { on_shared.launch(); }),
       after_rewriting(ordinary, [&] { on_ordinary.launch(); }),
       after_rewriting(shared, [&] { contest.by_sennit(shared); }), after_rewriting(mpis, [] {}),
       after_rewriting(shared, [] {}), after_rewriting(ordinary, [] {})},
      seconds_each, rounds);
  for (const auto& [call, rewrite] : {std::pair(0, 4), {1, 5}, {2, 6}, {3, 5}})
    times[call].seconds -= times[rewrite].seconds;
  CollectiveTimes result{contest.count, {}, times[0], times[1], times[2], times[3]};
  for (const Buffers& data : contest.buffers) contest.rewrite(data);
  contest.by_mpi(mpis);
  on_shared.launch();
  on_ordinary.launch();
  for (const GraphNode& node : on_shared.nodes()) result.algorithm = node.labels.back();
  for (std::int64_t k = 0; k < mpis.out.size(); ++k) {
    const float right = mpis.out_pin.data()[k];
    result.wrong +=
        shared.out_pin.data()[k] == right && ordinary.out_pin.data()[k] == right ? 0 : 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, &result.wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return result;
}

}  // namespace sennit::bench
