// Each test of a pass gives it IR as text, and compares the text that comes out.
#pragma once

#include <gtest/gtest.h>

#include "passes/passes.hpp"

namespace sennit::passes {

/// Two threads, and vectors of four doubles.
inline Config small_machine() { return {{{.threads = 2, .vector_bits = 256}}}; }

/// Reads what a dump holds. To keep tests short, values may have any names, a buffer that is not
/// declared fits its first view, and a view is row-major unless it has strides.
Schedule parse(std::string_view text, const Config& config);

/// The steps of `schedule`, after those of its buffers that differ from `before`'s. Each line
/// begins with a newline and four spaces, as in a test's raw string.
std::string changes(const Schedule& before, const Schedule& schedule);

template <class InPhase, class... Kernel>
std::string after(void (*pass)(InPhase&, Kernel&...), std::string_view text,
                  const Config& config = small_machine()) {
  const Schedule before = parse(text, config);
  InPhase schedule{before};
  verify(schedule);
  PassRunner()("test", pass, schedule);
  verify(schedule);
  return changes(before, schedule);
}

}  // namespace sennit::passes
