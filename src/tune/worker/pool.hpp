// Workers that compile side by side, and are timed one at a time. One that fails is replaced, and
// costs only the config that it was running.
#pragma once

#include <map>
#include <set>

#include "tune/journal.hpp"
#include "tune/worker/wire.hpp"

namespace sennit::tune {

/// Each call gives nothing for a config that fails, or has before. If that is the default, the
/// empty config, it throws an Error instead.
class Pool {
 public:
  /// Measures the default.
  Pool(const Job& job, const Snapshot& snapshot, Journal& journal,
       const std::function<bool()>& should_stop);

  [[nodiscard]] int size() const { return static_cast<int>(seats_.size()); }
  [[nodiscard]] bool has_failed(const std::string& config) const {
    return failed_.contains(config) || journal_.is_barred(config);
  }
  /// Whether one run is a sample.
  [[nodiscard]] bool runs_are_long() const { return runs_ == 1; }

  /// The k-th in worker k.
  std::vector<std::optional<Compiled>> compile(const std::vector<std::string>& configs);
  /// The seconds of one run, which has given the default's bits.
  std::optional<double> check(int worker, const std::string& config);
  /// The seconds for each of some runs.
  std::optional<double> sample(int worker, const std::string& config);
  /// From its last samples there, unless the machine has had time to change since.
  [[nodiscard]] std::optional<double> recent(int worker, const std::string& config) const;

  [[noreturn]] void fail_for_lack_of_time() const;

  // Of the default.
  Compiled usual;
  double usual_seconds = 0;
  double sample_cost = 0;      // in seconds, with restoring
  std::vector<double> shares;  // of its time, by site

 private:
  struct Samples {
    double last = 0;
    double before = 0;
    int at_check = 0;
  };
  struct Seat {
    std::unique_ptr<Worker> worker;
    std::map<std::string, Samples> samples;
    int checks = 0;
  };

  void measure_default();
  void fill_seats(int first, int end);
  template <class Action>
  auto attempt(const std::string& config, const Action& action)
      -> std::optional<decltype(action())>;
  template <class T>
  T call(int worker, const std::string& config, Word word, std::string_view request);

  std::string job_;
  const Snapshot& snapshot_;
  Journal& journal_;
  const std::function<bool()>& should_stop_;
  std::vector<Seat> seats_;
  std::set<std::string> failed_;
  Hash results_;
  int runs_ = 1;
  double seconds_to_compile_;
  double seconds_to_run_;
};

/// `values` must not be empty.
double quantile(std::vector<double> values, double fraction);

}  // namespace sennit::tune
