// A plan's kernel as CUDA C++.
#include <fmt/format.h>

#include "comm/gpu/plan_kernels.hpp"

namespace sennit::comm::gpu {
namespace {

using collective::KernelStep;
using collective::Place;

/// A whole block takes each step. What it wrote before a post is visible after the wait for that.
constexpr std::string_view steps_source = R"(
using Flag = volatile unsigned long long;

struct Launch {
  unsigned char* windows[most_ranks];
  unsigned char* multicast;
  Flag* alarm;
  long long units;
  unsigned long long epoch, patience;
  unsigned packet_flag;
  int meets;
};

union alignas(16) Unit {
  Element elements[16 / sizeof(Element)];
  unsigned words[4];
};

struct Cells {
  Unit* at;
  __device__ Unit load(long long k) const { return at[k]; }
  __device__ void store(long long k, const Unit& unit) const { at[k] = unit; }
};

// A packet is a word and a flag, which are written and read at once.
struct Packets {
  Flag* at;
  unsigned long long flag;
  __device__ Unit load(long long k) const {
    Unit unit;
    for (int w = 0; w < 4; ++w) unit.words[w] = unsigned(at[4 * k + w]);
    return unit;
  }
  __device__ void store(long long k, const Unit& unit) const {
    for (int w = 0; w < 4; ++w) at[4 * k + w] = flag << 32 | unit.words[w];
  }
};

template <class Place> struct Get {
  Place from;
  __device__ void operator()(Unit& sum, long long k) const { sum = from.load(k); }
};
template <class Place> struct Add {
  Place from;
  __device__ void operator()(Unit& sum, long long k) const {
    const Unit term = from.load(k);
    for (unsigned e = 0; e < 16 / sizeof(Element); ++e)
      sum.elements[e] = combine(sum.elements[e], term.elements[e]);
  }
};
template <class Place> struct Put {
  Place to;
  __device__ void operator()(Unit& sum, long long k) const { to.store(k, sum); }
};

template <class... Operands>
__device__ __noinline__ void move(long long units, Operands... operands) {
  for (long long k = threadIdx.x; k < units; k += blockDim.x) {
    Unit sum;
    (operands(sum, k), ...);
  }
  __syncthreads();
}

// Once the host's alarm is heard, waits end and nothing is posted: so no other rank can finish.
struct Signals {
  Flag* own;
  Flag* alarm;
  unsigned long long epoch, patience;
};

__device__ __noinline__ void post(Signals signals, Flag* flag) {
  if (threadIdx.x != 0 || signals.own[stop] != 0) return;
  __threadfence_system();
  *flag = signals.epoch;
}

template <class HasCome>
__device__ void spin(Signals signals, Flag* word, HasCome has_come) {
  if (has_come(*word)) return;
  const unsigned long long since = sennit::global_time();
  while (!has_come(*word) && signals.own[stop] == 0) {
    const unsigned long long waited = sennit::global_time() - since;
    const bool is_long = waited > 1000000;  // the alarm is slow to read
    if (is_long && *signals.alarm != 0) signals.own[stop] = 1;
    if (waited > signals.patience) __trap();
    __nanosleep(is_long ? 10000 : 20);
  }
}

__device__ __noinline__ void wait_for(Signals signals, int first, int count = 1) {
  for (int k = threadIdx.x; k < count; k += blockDim.x) {
    spin(signals, signals.own + first + k, [&](unsigned long long raised) { return raised >= signals.epoch; });
    __threadfence_system();
  }
  __syncthreads();
}

__device__ __noinline__ void await(Signals signals, long long units, Packets packets) {
  for (long long k = threadIdx.x; k < 4 * units; k += blockDim.x)
    spin(signals, packets.at + k, [&](unsigned long long packet) { return packet >> 32 == packets.flag; });
  __syncthreads();
}
)";

constexpr std::string_view switch_source = R"(
// One place on all ranks.
struct Switch {
  Unit* at;
  template <class T = Element>
  __device__ Unit load(long long k) const {
    Unit unit;
    if constexpr (sizeof(T) == 4 && T(0.5) != 0) {
      sennit::multimem_sum(reinterpret_cast<const T*>(at + k), unit.elements);
    } else {
      for (unsigned e = 0; e < 16 / sizeof(T); ++e)
        unit.elements[e] = sennit::multimem_sum(reinterpret_cast<const T*>(at + k) + e);
    }
    return unit;
  }
  __device__ void store(long long k, const Unit& unit) const {
    sennit::multimem_store(reinterpret_cast<unsigned*>(at + k), unit.words);
  }
};

__device__ void fence_switch() {
  sennit::fence_aliases();
  __threadfence_system();
  __syncthreads();
}
)";

constexpr std::string_view kernel_opening = R"(
extern "C" __global__ void __launch_bounds__(threads) plan_run(Launch launch) {
  const long long units = launch.units;
  const auto flags = [&](int rank) { return reinterpret_cast<Flag*>(launch.windows[rank]); };
  const auto cells = [&](int rank, int cell) {
    return Cells{reinterpret_cast<Unit*>(launch.windows[rank] + plain_at) + cell * units};
  };
  [[maybe_unused]] const auto packets = [&](int rank, int cell) {
    return Packets{reinterpret_cast<Flag*>(launch.windows[rank] + packets_at) + 4 * cell * units,
                   launch.packet_flag};
  };
  const Signals signals{flags(self), launch.alarm, launch.epoch, launch.patience};
  const auto meet = [&](int first, bool posts) {
#pragma unroll
    for (int rank = 0; rank < ranks; ++rank) {
      if (posts) post(signals, flags(rank) + first + self);
    }
    wait_for(signals, first, ranks);
  };

  if (launch.meets) meet(started, blockIdx.x == 0);
  switch (blockIdx.x) {
)";

constexpr std::string_view kernel_ending = R"(  }

  // The window is this rank's own again only when every block of every rank has left it.
  post(signals, signals.own + blocks_done + blockIdx.x);
  if (blockIdx.x != 0) return;
  wait_for(signals, blocks_done, gridDim.x);
  meet(finished, true);
}
)";

std::string operand(std::string_view verb, const Place& place) {
  return place.packets
             ? fmt::format(", {}<Packets>{{packets({}, {})}}", verb, place.rank, place.cell)
             : fmt::format(", {}<Cells>{{cells({}, {})}}", verb, place.rank, place.cell);
}

std::string on_switch(std::string_view verb, const Place& place) {
  return fmt::format(
      ", {}<Switch>{{{{reinterpret_cast<Unit*>(launch.multicast + plain_at) + {} * units}}}}", verb,
      place.cell);
}

std::string move_of(const KernelStep& step, bool switch_can_sum) {
  const bool loads = step.loads_through_switch && switch_can_sum;
  std::string text = fmt::format("move({} * units", step.cells);
  if (loads) text += on_switch("Get", step.sources[0]);
  for (std::size_t k = 0; k < step.sources.size() && !loads; ++k)
    text += operand(k == 0 ? "Get" : "Add", step.sources[k]);
  if (step.stores_through_switch) text += on_switch("Put", step.targets[0]);
  for (std::size_t k = 0; k < step.targets.size() && !step.stores_through_switch; ++k)
    text += operand("Put", step.targets[k]);
  if (!loads && !step.stores_through_switch) return text + ");";
  return fmt::format("fence_switch();\n      {});\n      fence_switch();", text);
}

std::string line_of(const KernelStep& step, bool switch_can_sum) {
  switch (step.kind) {
    case KernelStep::Kind::Move: return move_of(step, switch_can_sum);
    case KernelStep::Kind::Post:
      return fmt::format("post(signals, flags({}) + of_plan + {});", step.rank, step.flag);
    case KernelStep::Kind::Wait: return fmt::format("wait_for(signals, of_plan + {});", step.flag);
    default:
      return fmt::format("await(signals, {} * units, packets({}, {}));", step.cells,
                         step.sources[0].rank, step.sources[0].cell);
  }
}

}  // namespace

std::string source_of(const collective::KernelPlan& plan, int rank, int ranks,
                      detail::Reduction how) {
  std::string text = fmt::format(
      "#include \"sennit_ptx.cuh\"\n\n"
      "constexpr int self = {}, ranks = {}, most_ranks = {}, threads = {};\n"
      "constexpr int stop = {}, started = {}, finished = {}, of_plan = {}, blocks_done = {};\n"
      "constexpr long long packets_at = {}, plain_at = {};\n\n{}{}{}{}",
      rank, ranks, most_ranks_in_kernel, block_threads, flags::stop, flags::started,
      flags::finished, flags::of_plan, flags::of_plan + plan.flags, Window::packets_at,
      Window::plain_at, source_of(how), steps_source, plan.uses_switch ? switch_source : "",
      kernel_opening);
  const bool switch_can_sum = how.combine == detail::Combine::Sum && ir::size_of(how.type) >= 4;
  for (std::size_t block = 0; block < plan.blocks.size(); ++block) {
    text += fmt::format("    case {}:\n", block);
    for (const KernelStep& step : plan.blocks[block])
      text += fmt::format("      {}\n", line_of(step, switch_can_sum));
    text += "      break;\n";
  }
  return text.append(kernel_ending);
}

}  // namespace sennit::comm::gpu
