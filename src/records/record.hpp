// What is kept of a search. Users store these: docs/tuning-records.md gives the format, and every
// later release must read it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/program.hpp"
#include "passes/config.hpp"
#include "sennit/tune.hpp"

namespace sennit::records {

struct Key {
  std::string graph;  // its loops and which data they share, but no size or number
  int size_class = 0;
  std::string cpu;
  std::string features;  // of that, as the compiler uses them
  int threads = 1;
  int ranks = 1;

  bool operator==(const Key&) const = default;
};

Key key_of(const graph::Program& program, const passes::Defaults& defaults);
/// For people.
std::string name_of(const graph::Program& program);

struct Result {
  std::string config;
  Effort effort = Effort::Quick;
  double default_seconds = 0;
  double best_seconds = 0;
};

struct Timed {
  std::string config;
  double ratio = 1;  // of its time to the default's
};

struct Record {
  Key key;
  std::string name;
  std::optional<Result> result;     // of the last search that finished
  std::vector<Timed> unfinished;    // of a later one
  std::vector<std::string> barred;  // configs that have crashed, or given a wrong answer
};

/// A later release wrote the record. It may be valid there, so it must not be replaced.
struct FromLaterRelease : Error {
  using Error::Error;
};

std::string to_json(const Record& record);
std::string to_json(const std::vector<Record>& records);
/// Reads what either `to_json` wrote. Throws if the text is not valid.
std::vector<Record> from_json(std::string_view text);

}  // namespace sennit::records
