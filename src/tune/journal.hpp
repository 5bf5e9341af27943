// All that a search tells: its log, its progress bar, its counts, and the record to resume from.
#pragma once

#include "records/store.hpp"
#include "tune/worker/worker.hpp"

namespace sennit::tune {

class Journal {
 public:
  Journal(const records::Key& key, std::string name, const TuneOptions& options);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  [[nodiscard]] double elapsed() const { return seconds_since(start_); }
  [[nodiscard]] bool is_barred(const std::string& config) const;

  /// Comes before a config runs, so that a hang has a name.
  void started(const std::string& config);
  void skipped(const std::string& config);
  void timed(const std::string& config, double ratio, double seconds);
  void retimed(const std::string& config, double ratio, double seconds);
  void failed(const std::string& config, const Mishap& mishap);
  void note(std::string text) { notes_.push_back(std::move(text)); }

  /// `result` is empty, with `why_not`, if the search did not finish.
  TuneReport close(const std::optional<records::Result>& result, const std::string& why_not);

  const double budget;
  records::Record record;
  TuneReport report;
  bool blames_configs = true;  // false if a failure may come of the steps that a worker skips
  std::string why_no_log;      // if one was asked for

 private:
  void log(const std::string& config, std::string_view event, std::string_view rest = ",,");
  void show_progress();
  void save();

  Clock::time_point start_ = Clock::now();
  Descriptor log_;
  bool shows_progress_;
  double shown_at_ = 0;
  double saved_at_ = 0;
  double best_ratio_ = 1;
  std::vector<std::string> notes_;
  std::string why_not_stored_;
};

}  // namespace sennit::tune
