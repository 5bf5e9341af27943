// A graph as a worker runs it: its traced loops, with nothing in place of callbacks and transfers,
// and with long repetitions cut short.
#pragma once

#include "passes/strategy/cost.hpp"

namespace sennit::tune {

struct BufferUse {
  std::int64_t in_snapshot = -1;  // where its contents are, if it starts with any
  bool written = false;
  bool compared = false;
};

struct Job {
  graph::Program program;
  passes::Defaults defaults;
  std::vector<BufferUse> buffers;
  std::vector<int> frozen_sites;
};

/// Leaves `in_snapshot` to be filled in.
Job make_job(const graph::Program& program, const passes::Schedule& schedule);

std::string encode_job(const Job& job);
Job decode_job(std::string_view bytes);

}  // namespace sennit::tune
