#include "tune/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "support/process/limits.hpp"
#include "support/text.hpp"

namespace sennit::tune {
namespace {

constexpr double quick_seconds = 10;
constexpr double full_seconds = 60;
constexpr double endless_seconds = 1e9;
constexpr double seconds_between_saves = 0.25;
constexpr double seconds_between_frames = 0.1;

struct CauseName {
  const char* name;
  int TuneFailures::* count;
};

constexpr std::array cause_names{
    CauseName{"crashed", &TuneFailures::crashed}, CauseName{"hung", &TuneFailures::hung},
    CauseName{"out of memory", &TuneFailures::out_of_memory},
    CauseName{"wrong", &TuneFailures::wrong}, CauseName{"failed", &TuneFailures::other}};

std::string csv_field(std::string_view text) {
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c == '\n' ? ' ' : c);
  return field + '"';
}

std::string describe(const TuneFailures& failures) {
  std::string text;
  for (const auto& [name, count] : cause_names) {
    if (failures.*count > 0)
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", failures.*count, name);
  }
  return text;
}

std::string describe_seconds(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.2f} us", seconds * 1e6)
                        : fmt::format("{:.2f} ms", seconds * 1e3);
}

/// A program may tune many graphs, and each would meet the same trouble.
void warn_once(std::atomic<bool>& warned, const std::string& text) {
  if (!warned.exchange(true)) std::fprintf(stderr, "sennit: %s\n", text.c_str());
}

}  // namespace

Journal::Journal(const records::Key& key, std::string name, const TuneOptions& options)
    : budget(std::min(options.budget_seconds.value_or(
                          options.effort == Effort::Full ? full_seconds : quick_seconds),
                      endless_seconds)),
      record{key, std::move(name)},
      shows_progress_(options.progress && launched_job().rank == 0 && isatty(STDERR_FILENO) != 0) {
  const records::Found found = records::find(key);
  if (found.record) record = *found.record;
  if (!found.problem.empty()) note(found.refusal());
  const bool resumes = !record.unfinished.empty();
  if (resumes)
    note("resumed after " + counted(std::ssize(record.unfinished), "candidate", "candidates"));

  std::filesystem::path path = options.log;
  if (path.empty() && !found.path.empty() && records::make_folder().empty())
    path = std::filesystem::path(found.path).replace_extension(".csv");
  if (path.empty()) return;
  path = path_for_this_rank(path);
  const int mode = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (resumes ? 0 : O_TRUNC);
  log_ = Descriptor(open(path.c_str(), mode, 0666)).raised();
  if (!log_ && !options.log.empty())
    why_no_log = fmt::format("{} cannot be written: {}", path.string(), last_system_error());
  if (log_ && (lseek(log_.get(), 0, SEEK_END) > 0 ||
               log_.write_all("elapsed,config,event,ratio,seconds,detail\n")))
    report.log = path;
}

Journal::~Journal() {
  if (shown_at_ > 0) std::fputs("\r\033[K", stderr);
}

bool Journal::is_barred(const std::string& config) const {
  return std::ranges::count(record.barred, config) > 0;
}

void Journal::log(const std::string& config, std::string_view event, std::string_view rest) {
  if (log_ && !log_.write_all(fmt::format("{:.3f},{},{},{}\n", elapsed(), config, event, rest)))
    log_ = Descriptor();
  show_progress();
}

void Journal::show_progress() {
  constexpr int width = 30;
  if (!shows_progress_ || elapsed() < shown_at_ + seconds_between_frames) return;
  shown_at_ = elapsed();
  const int done = static_cast<int>(width * std::min(shown_at_ / budget, 1.0));
  const std::string line =
      fmt::format("\rtuning [{:<{}}] {:.0f} s, {} tried, best {:.2f}x\033[K",
                  std::string(done, '#'), width, shown_at_, report.tried, 1 / best_ratio_);
  std::fputs(line.c_str(), stderr);
}

void Journal::save() {
  records::Record progress = record;
  if (!progress.unfinished.empty()) progress.result.reset();  // another process's may be newer
  why_not_stored_ = records::store(std::move(progress));
  saved_at_ = elapsed();
}

void Journal::started(const std::string& config) { log(config, "started"); }

void Journal::skipped(const std::string& config) {
  ++report.skipped;
  log(config, "same code");
}

void Journal::timed(const std::string& config, double ratio, double seconds) {
  best_ratio_ = std::min(best_ratio_, ratio);
  log(config, "timed", fmt::format("{:.4f},{:.4g},", ratio, seconds));
  if (config.empty()) return;
  ++report.tried;
  record.unfinished.push_back({config, ratio});
  if (elapsed() > saved_at_ + seconds_between_saves) save();
}

void Journal::retimed(const std::string& config, double ratio, double seconds) {
  log(config, "retimed", fmt::format("{:.4f},{:.4g},", ratio, seconds));
}

void Journal::failed(const std::string& config, const Mishap& mishap) {
  const auto& [name, count] = cause_names.at(static_cast<int>(mishap.cause));
  ++(report.failures.*count);
  const auto is_it = [&](const records::Timed& timed) { return timed.config == config; };
  report.tried += std::erase_if(record.unfinished, is_it) == 0 && !config.empty() ? 1 : 0;
  // Other failures may be the machine's fault, and temporary, so they bar nothing.
  if (blames_configs && !config.empty() &&
      (mishap.cause == Cause::Crashed || mishap.cause == Cause::Wrong))
    record.barred.push_back(config);
  if (record.result && is_barred(record.result->config)) record.result->config.clear();
  log(config, name, ",," + csv_field(mishap.what()));
}

TuneReport Journal::close(const std::optional<records::Result>& result,
                          const std::string& why_not) {
  static std::atomic<bool> warned_of_failure{false};
  static std::atomic<bool> warned_of_storing{false};
  if (std::exchange(shown_at_, 0) > 0) std::fputs("\r\033[K", stderr);
  const std::string failures = describe(report.failures);
  std::string& text = report.text;
  text = fmt::format("{} tried in {:.1f} s; {} more came to the same code{}{}\n",
                     counted(report.tried, "candidate", "candidates"), elapsed(), report.skipped,
                     failures.empty() ? "" : "; dropped: ", failures);
  if (result) {
    record.result = result;
    record.unfinished.clear();
    report.finished = true;
    report.config = result->config;
    report.default_seconds = result->default_seconds;
    report.best_seconds = result->best_seconds;
    if (report.space.empty()) {
      text += "it has no loop to tune\n";
    } else if (report.best_seconds < report.default_seconds) {
      text +=
          fmt::format("default {}, best {}: {:.2f}x\n", describe_seconds(report.default_seconds),
                      describe_seconds(report.best_seconds), report.speed_up());
    } else {
      text += fmt::format("for its loops, none clearly beats the default, {}\n",
                          describe_seconds(report.default_seconds));
    }
    if (!report.config.empty()) text += fmt::format("graph.configure(\"{}\");\n", report.config);
  } else {
    text += fmt::format("not tuned: {}\n", why_not);
  }
  if (result || !record.unfinished.empty() || !record.barred.empty()) save();
  if (!result) {
    warn_once(warned_of_failure,
              fmt::format("the graph of \"{}\" was not tuned: {}{}", record.name, why_not,
                          failures.empty() ? "" : " (" + failures + ")"));
  }
  if (!why_not_stored_.empty()) {
    note("tuning results last only as long as this process: " + why_not_stored_);
    warn_once(warned_of_storing, notes_.back());
  }
  for (const std::string& line : notes_) text += line + "\n";
  report.seconds = elapsed();
  return report;
}

}  // namespace sennit::tune
