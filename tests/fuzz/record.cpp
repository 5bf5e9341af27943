// Tuning records are rejected, or are written back as they were read.
#include "records/record.hpp"

#include <cstdlib>

using namespace sennit;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string written;
  try {
    written = records::to_json(records::from_json({reinterpret_cast<const char*>(data), size}));
  } catch (const Error&) {
    return 0;
  }
  if (records::to_json(records::from_json(written)) != written) std::abort();
  return 0;
}
