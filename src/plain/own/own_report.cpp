#include "plain/own/own_report.hpp"

#include <cstdio>
#include <map>
#include <mutex>

#include "support/process/fork.hpp"
#include "support/text.hpp"

namespace sennit::plain {
namespace {

detail::Mutex counting;
std::map<std::string, std::int64_t>* calls_by_line = nullptr;

[[gnu::destructor]] void print_own_loops() {
  const std::lock_guard lock(counting);
  if (!calls_by_line) return;
  std::string text = "sennit: loops with plain bodies\n";
  for (const auto& [line, calls] : *calls_by_line)
    text += fmt::format("  {} ({})\n", line, counted(calls, "call", "calls"));
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void note_own_loop(const Source& source, std::string_view reason) {
  const std::string line =
      fmt::format("{}: {}{}", source.heading(),
                  reason.empty() ? "translated" : "runs natively, since ", reason);
  const std::lock_guard lock(counting);
  if (!calls_by_line) calls_by_line = new std::map<std::string, std::int64_t>;
  ++(*calls_by_line)[line];
}

}  // namespace sennit::plain
