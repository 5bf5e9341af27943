// A plan file is rejected, or can be judged and shown; and a right one is still right once
// rewritten.
#include "sennit/collective/plan.hpp"

#include <cstdlib>

#include "sennit/error.hpp"

using sennit::collective::Plan;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::string rewritten;
  try {
    const Plan plan = Plan::parse(text);
    static_cast<void>(plan.steps());
    if (!plan.verify().right()) return 0;
    rewritten = plan.to_json(sennit::collective::Limits::Ignore);
  } catch (const sennit::Error& error) {
    const auto says_internal = [](std::string_view words) {
      return words.find("internal error") != std::string_view::npos;
    };
    if (says_internal(error.what()) && !says_internal(text)) throw;  // an error may quote the text
    return 0;
  }
  if (!Plan::parse(rewritten).verify().right()) std::abort();
  return 0;
}
