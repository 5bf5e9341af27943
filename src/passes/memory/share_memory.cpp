// A temporary's zero-fill is gone only if nothing could read it, so no byte is read before it is
// written, and none is carried to a later pass of a body that holds all of the temporary's uses.
#include <algorithm>
#include <map>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// Widens `spans`, by buffer, to the times at which `steps` use each. Steps are numbered in order,
/// by `now`, and those that may run at the same time have one number.
void add_lifetimes(const std::vector<Step>& steps, std::int64_t& now,
                   std::vector<ir::Interval>& spans) {
  struct Use {
    ir::Interval when;
    bool within_one_body = false;  // so the call for that body has found its lifetime
  };
  std::map<int, Use> uses;  // by buffer
  for (const Step& step : steps) {
    const std::int64_t start = now++;
    const auto* control = std::get_if<Control>(&step);
    if (control) add_lifetimes(control->body, now, spans);
    for (const int buffer : buffers_used({&step, 1})) {
      Use& use = uses[buffer];
      use = {use.when.joined({start, now}), control && use.when.empty()};
    }
  }
  for (const auto& [buffer, use] : uses) {
    if (!use.within_one_body) spans[buffer] = spans[buffer].joined(use.when);
  }
}

}  // namespace

void share_memory(Arranged& schedule) {
  std::vector<BufferInfo>& buffers = schedule.buffers;
  std::vector<ir::Interval> spans(buffers.size());
  std::int64_t now = 0;
  add_lifetimes(schedule.steps, now, spans);
  std::vector<int> temporaries;
  for (int k = 0; k < std::ssize(buffers); ++k) {
    const BufferInfo& buffer = buffers[k];
    const bool stays_put = !buffer.rotates && !buffer.rolls;
    if (buffer.is_array && buffer.fresh && !buffer.kept && stays_put && !spans[k].empty())
      temporaries.push_back(k);
  }
  std::ranges::stable_sort(temporaries, {}, [&](int k) { return spans[k].lo; });

  std::vector<int> largest;  // by block of memory
  std::multimap<std::int64_t, int> busy_until;
  std::multimap<std::int64_t, int> free_by_size;
  std::vector<int> block_of(buffers.size());
  for (const int k : temporaries) {
    for (; !busy_until.empty() && busy_until.begin()->first <= spans[k].lo;
         busy_until.erase(busy_until.begin())) {
      const int block = busy_until.begin()->second;
      free_by_size.emplace(buffers[largest[block]].bytes, block);
    }
    if (free_by_size.empty()) {
      free_by_size.emplace(0, largest.size());
      largest.push_back(k);
    }
    auto fit = free_by_size.lower_bound(buffers[k].bytes);
    if (fit == free_by_size.end()) largest[(--fit)->second] = k;
    block_of[k] = fit->second;
    busy_until.emplace(spans[k].hi, fit->second);
    free_by_size.erase(fit);
  }
  for (const int k : temporaries) buffers[k].memory = largest[block_of[k]];
}

}  // namespace sennit::passes
