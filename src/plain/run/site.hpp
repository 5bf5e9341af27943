// What one thread knows of one loop in the source.
#pragma once

#include <unordered_map>

#include "plain/run/call.hpp"

namespace sennit::plain {

struct SiteState {
  Source source;
  std::vector<std::unique_ptr<Translation>> translations;  // the latest used comes first
  std::string refusal;  // if not empty, it runs natively from now on
  Call call, probe;
  std::unordered_map<Hash, Verdict, Hash::ForTable> verdicts;

  // Of the batches that it has been in.
  std::int64_t last_batch = 0;
  std::int64_t batches = 0;
  std::int64_t plans = 0;   // those that needed a new schedule
  double seconds_lost = 0;  // its share of making those schedules, less what they may have won
};

}  // namespace sennit::plain
