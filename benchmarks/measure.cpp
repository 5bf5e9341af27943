#include <algorithm>
#include <deque>

#include "benchmarks/contender.hpp"

namespace sennit::bench {

Measurement measure(const Row& row, int rounds) {
  const std::unique_ptr<Workload> workload = row.make();
  workload->graph().configure("");
  Contender loops(*workload, Runner::OpenMp, [&] { workload->run_loops(); });
  const Runner hand = row.most_over_sennit_by_hand > 0 ? Runner::Sennit : Runner::OpenMp;
  Contender serial(*workload, hand, [&] { workload->run_by_hand(false); });
  Contender threaded(*workload, hand, [&] { workload->run_by_hand(true); });
  Contender sennit(*workload, Runner::Sennit, [&] { workload->run_sennit(); });

  std::vector<Contender*> contenders{&loops, &sennit};
  if (row.has_version_by_hand) contenders.insert(contenders.end(), {&threaded, &serial});

  const std::vector<double> expected = loops.result();
  workload->reset();
  workload->run_sennit();
  bool same = workload->reached_published_values() &&
              agree(expected, sennit.result(), workload->tolerance());
  if (row.has_version_by_hand)
    same = same && agree(expected, serial.result()) && agree(expected, threaded.result());
  const auto ways = workload->other_ways();
  std::deque<Contender> others;
  for (const auto& [name, run] : ways) {
    contenders.push_back(&others.emplace_back(*workload, Runner::Sennit, run));
    same = same && agree(expected, others.back().result(), workload->tolerance());
  }

  for (int round = 0; round < rounds; ++round) {
    for (Contender* contender : contenders) contender->time_round();
  }
  Measurement times{
      .loops = loops.timing(),
      .hand = std::ranges::min({serial.timing(), threaded.timing()}, {}, &Timing::seconds),
      .sennit = sennit.timing(),
      .same_result = same};
  for (std::size_t k = 0; k < ways.size(); ++k)
    times.other_ways.emplace_back(ways[k].first, others[k].timing());
  return times;
}

}  // namespace sennit::bench
