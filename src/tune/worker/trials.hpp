// What a worker process does.
#pragma once

#include <list>

#include "backend/backend.hpp"
#include "tune/worker/scratch.hpp"
#include "tune/worker/wire.hpp"

namespace sennit::tune {

/// Each call names a config by its text. The test suite derives from it, to make a worker that
/// fails.
class SENNIT_API Trials {
 public:
  Trials();
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  virtual ~Trials();

  /// Answers the program that started this process, and ends it, and its group, when that has gone.
  [[noreturn]] void serve();

 protected:
  virtual void load(std::string_view job);
  virtual Compiled compile(const std::string& config);
  virtual double time(const Timing& timing);
  /// `addresses` are by buffer.
  virtual void run(const std::string& config, std::span<std::byte*> addresses);

 private:
  struct Candidate;

  std::string answer(Word word, std::string_view request);
  Candidate& find(const std::string& config, backend::Meters* meters = nullptr);
  void begin(Candidate& candidate, Scratch::Restoring what);
  Checked check(const std::string& config);
  std::vector<double> profile();

  Job job_;
  std::unique_ptr<Scratch> scratch_;
  bool depends_on_values_ = false;
  std::list<Candidate> candidates_;  // the last used first
};

}  // namespace sennit::tune
