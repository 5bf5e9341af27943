// What a schedule could have done otherwise.
#pragma once

#include "passes/schedule.hpp"

namespace sennit::tune {

struct Axis {
  passes::Dial dial;
  std::int64_t value = 0;             // that the schedule has, asked for or not
  std::vector<std::int64_t> choices;  // ascending
  std::vector<int> sites;             // whose time it affects
  std::string loops;                  // their labels

  static void fields(auto& self, auto& archive) {
    archive(self.dial, self.value, self.choices, self.sites, self.loops);
  }
};

std::vector<Axis> space_of(const passes::Schedule& schedule, std::span<const int> frozen_sites);

/// Equal for schedules that would run the same code in the same way.
Hash code_of(const passes::Schedule& schedule);

}  // namespace sennit::tune
