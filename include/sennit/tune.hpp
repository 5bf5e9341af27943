// Searching for a graph's fastest knobs, and the records that keep what was found.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sennit/detail/export.hpp"

namespace sennit {

enum class Effort : std::uint8_t {
  Quick,  ///< ends when no nearby config is better
  Full,   ///< goes on with distant ones
};

struct TuneOptions {
  /// The default is 10 for a quick search, and 60 for a full one.
  std::optional<double> budget_seconds = {};
  Effort effort = Effort::Quick;
  std::uint64_t seed = 0;
  /// Where to write the CSV log. The default is beside the record.
  std::string log = {};
  /// Shows a bar, if standard error is a terminal.
  bool progress = true;
  /// Asked many times a second. True ends the search, which a later one resumes. It must not use
  /// the graph.
  std::function<bool()> should_stop = {};
};

/// The candidates that each cause cost.
struct TuneFailures {
  int crashed = 0;
  int hung = 0;
  int out_of_memory = 0;
  int wrong = 0;  ///< other bits than the default's, or a write out of bounds
  int other = 0;

  [[nodiscard]] int total() const { return crashed + hung + out_of_memory + wrong + other; }
};

struct TuneKnob {
  std::string name;
  std::string loops;  ///< the labels of those that it affects
  std::vector<std::string> choices;
};

struct TuneReport {
  /// The winner, for `Graph::configure`. Empty if that is the default.
  std::string config;
  /// Of its loops alone, in a worker, where repetitions are cut short. Zero if nothing was timed.
  double default_seconds = 0;
  double best_seconds = 0;
  int tried = 0;
  int skipped = 0;  ///< since they came to the same code as another
  TuneFailures failures;
  bool finished = false;  ///< and so adopted
  double seconds = 0;
  std::vector<TuneKnob> space;
  std::string log;   ///< its path, if there is one
  std::string text;  ///< all this, for people

  [[nodiscard]] double speed_up() const {
    return best_seconds > 0 ? default_seconds / best_seconds : 1;
  }
};

struct TuningRecord {
  std::string path;
  std::string problem;  ///< why it cannot be used; the rest is then empty
  std::string name;     ///< the labels of its graph's first loops
  std::string cpu;
  int size_class =
      0;  ///< the graph's arrays hold less than 2 to this power bytes, and at least half
  int threads = 0;
  int ranks = 0;
  bool finished = false;
  std::string config;
  double default_seconds = 0;
  double best_seconds = 0;
};

SENNIT_API std::vector<TuningRecord> tuning_records();
/// Returns how many there were.
SENNIT_API int clear_tuning_records();
/// All that can be used, as one JSON text.
SENNIT_API std::string export_tuning_records();
/// Takes such a text, or one record, and returns how many it stored. If it is damaged, stores none.
SENNIT_API int import_tuning_records(std::string_view json);

}  // namespace sennit
