#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "trace/ir_names.hpp"
#include "trace/reducers/number_facts.hpp"

namespace sennit::trace {

struct Trace;

/// A traced loop body, shared by every call that traces to the same instructions.
struct Body {
  ir::Kernel kernel;
  Hash id;
  std::vector<int> numbers_in_addresses;
  std::vector<bool> writes;  // by view
};

std::shared_ptr<const Body> make_body(ir::Kernel kernel);

/// Turns raw traces into bodies, doing the work once for each distinct trace.
class BodyCache {
 public:
  /// A body is contracted only where the backend `has_fma`.
  std::shared_ptr<const Body> body_of(const Trace& trace, const Source& source, bool has_fma);

 private:
  struct Entry {
    std::vector<NumberFact> facts;  // that the checks of its reductions relied on
    std::shared_ptr<const Body> body;
  };

  std::unordered_multimap<Hash, Entry, Hash::ForTable> bodies_;
  std::string bytes_;
  /// With their hashes, since comparing is several times as quick as hashing.
  std::array<std::pair<std::string, Hash>, 31> recent_;
};

}  // namespace sennit::trace
