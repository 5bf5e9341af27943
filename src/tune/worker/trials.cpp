#include "tune/worker/trials.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "backend/made_buffers.hpp"
#include "support/process/descriptor.hpp"

namespace sennit::tune {
namespace {

using Restoring = Scratch::Restoring;

constexpr std::size_t most_candidates_kept = 16;
constexpr std::chrono::milliseconds longest_batch(5);

template <class Action>
double seconds_for(const Action& action) {
  const Clock::time_point start = Clock::now();
  action();
  return seconds_since(start);
}

}  // namespace

struct Trials::Candidate {
  std::string config;
  passes::Schedule schedule;
  std::optional<backend::MadeBuffers> made;
  std::vector<std::byte*> addresses;
  std::vector<backend::Part> parts;
  std::unique_ptr<backend::Memory> memory;  // null on the host
};

Trials::Trials() = default;
Trials::~Trials() = default;

void Trials::load(std::string_view job) {
  job_ = decode_job(job);
  const void* snapshot = mmap(nullptr, lseek(worker_snapshot, 0, SEEK_END), PROT_READ, MAP_PRIVATE,
                              worker_snapshot, 0);
  if (snapshot == MAP_FAILED) fail("the snapshot cannot be mapped: {}", last_system_error());
  scratch_ = std::make_unique<Scratch>(job_, static_cast<const std::byte*>(snapshot));
  scratch_->restore(Restoring::Inputs);
  graph::for_each_node(
      job_.program.nodes,
      [&](const graph::Loop& loop) { depends_on_values_ |= loop.end.has_value(); },
      [&](const graph::Control& control) { depends_on_values_ |= control.condition.has_value(); });
}

Trials::Candidate& Trials::find(const std::string& config, backend::Meters* meters) {
  const auto known = std::ranges::find(candidates_, config, &Candidate::config);
  if (known != candidates_.end() && !meters) {
    candidates_.splice(candidates_.begin(), candidates_, known);
    return *known;
  }
  if (candidates_.size() == most_candidates_kept) candidates_.pop_back();
  const backend::Backend& target = backend::of(job_.defaults);
  Candidate& made = candidates_.emplace_front(Candidate{
      config, target.make_schedule(job_.program, {job_.defaults, passes::Knobs::parse(config)})});
  made.parts = target.prepare(made.schedule.steps, made.schedule, meters);
  made.memory = target.make_memory(made.schedule);
  begin(made, Restoring::Values);
  return made;
}

void Trials::begin(Candidate& candidate, Restoring what) {
  const graph::Program& program = job_.program;
  const passes::Schedule& schedule = candidate.schedule;
  if (!candidate.made) candidate.made.emplace(schedule);
  candidate.addresses.resize(schedule.buffers.size());
  for (const int buffer : buffers_used(schedule.steps)) {
    const int owner = schedule.buffers[buffer].memory;
    detail::Storage* made = candidate.made->find(owner);
    candidate.addresses[buffer] = made ? made->materialise() : scratch_->home_of(owner);
  }
  candidate.made->forget_verdicts();
  if (candidate.memory) candidate.memory->bind(candidate.made->after(scratch_->storages()));
  for (const backend::Part& part : candidate.parts)
    part.executable->bind({candidate.addresses, program.numbers, program.callbacks,
                           program.transfers, &program, candidate.memory.get()});
  scratch_->restore(what);
  if (!candidate.memory || what == Restoring::Values) return;
  for (const int buffer : buffers_used(schedule.steps))  // so that no run is timed with a copy
    candidate.memory->prefetch(buffer);
}

void Trials::run(const std::string& /*config*/, std::span<std::byte*> /*addresses*/) {
  const Candidate& candidate = candidates_.front();
  if (candidate.memory) candidate.memory->begin();
  for (const backend::Part& part : candidate.parts) part.executable->run();
  if (candidate.memory) candidate.memory->finish();
}

Compiled Trials::compile(const std::string& config) {
  const passes::Schedule& schedule = find(config).schedule;
  return {code_of(schedule), space_of(schedule, job_.frozen_sites)};
}

Checked Trials::check(const std::string& config) {
  Candidate& candidate = find(config);
  begin(candidate, Restoring::Poisoning);
  const double seconds = seconds_for([&] { run(config, candidate.addresses); });
  return {scratch_->digest(candidate.addresses), seconds};
}

double Trials::time(const Timing& timing) {
  Candidate& candidate = find(timing.config);
  begin(candidate, Restoring::Inputs);
  const auto once = [&] { run(timing.config, candidate.addresses); };
  if (timing.runs > 1) once();
  if (!depends_on_values_) {
    const Clock::time_point start = Clock::now();
    for (int k = 0; k < timing.runs; ++k) once();
    return seconds_since(start) / timing.runs;
  }
  // A loop that has ended would not run again.
  double seconds = 0;
  int runs = 0;
  for (const auto end = Clock::now() + longest_batch;
       runs == 0 || (runs < timing.runs && Clock::now() < end); ++runs) {
    if (timing.runs > 1) begin(candidate, Restoring::Inputs);
    seconds += seconds_for(once);
  }
  return seconds / runs;
}

std::vector<double> Trials::profile() {
  backend::Meters meters;
  Candidate& candidate = find("", &meters);
  begin(candidate, Restoring::Inputs);
  run("", candidate.addresses);
  std::vector<double> by_site;
  for (const auto& [launch, meter] : meters) {
    const auto* kernel = launch->as<passes::KernelStep>();
    for (const int site : kernel ? kernel->sites : std::vector<int>()) {
      if (site >= std::ssize(by_site)) by_site.resize(site + 1);
      by_site[site] +=
          static_cast<double>(meter.nanoseconds) / static_cast<double>(kernel->sites.size());
    }
  }
  candidates_.pop_front();
  return by_site;
}

std::string Trials::answer(Word word, std::string_view request) {
  std::string reply;
  try {
    if (word == Word::Load) load(request);
    if (word == Word::Compile) reply = encode(compile(std::string(request)));
    if (word == Word::Check) reply = encode(check(std::string(request)));
    if (word == Word::Time) reply = encode(time(decode<Timing>(request)));
    if (word == Word::Profile) reply = encode(profile());
  } catch (const std::bad_alloc&) {
    return framed(Word::NoMemory, {});
  } catch (const std::exception& error) {
    const bool is_sticky = backend::of(job_.defaults).is_broken();
    return framed(is_sticky ? Word::BrokeGpu : Word::Threw, error.what());
  }
  return scratch_->guards_hold() ? framed(Word::Done, reply) : framed(Word::Overran, {});
}

}  // namespace sennit::tune
