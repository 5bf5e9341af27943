// sennit/plain/launch.hpp: decides, at each launch, whether a loop is Sennit's or runs natively.
#include <cfenv>
#include <cstring>

#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"
#include "plain/lift/body.hpp"
#include "plain/run/batch.hpp"
#include "plain/run/report.hpp"
#include "support/threads/per_thread.hpp"

/// The pass defines it in a program that calls fetestexcept. Masked lanes would raise false flags.
extern "C" SENNIT_API __attribute__((weak)) const char sennit_tests_float_flags;

namespace sennit::plain {
namespace {

constexpr std::size_t most_translations = 64;
constexpr std::size_t most_verdicts = 4096;
// A loop is given up once scheduling it again and again has cost this much.
constexpr std::int64_t least_plans_to_give_up = 32;
constexpr double most_seconds_lost = 0.005;

/// Of the next loop.
struct Label {
  std::array<char, 64> text;
  std::size_t length;
};
constinit thread_local Label label{};

bool writes_at(const Call& call, std::uintptr_t address) {
  for (std::size_t v = 0; v < call.views.size(); ++v) {
    if (call.body->writes[v] && call.views[v].block.contains(address)) return true;
  }
  return false;
}

bool is_unguarded(const Call& call) {
  return std::ranges::any_of(
      call.views, [](const Call::View& view) { return view.block.kind == Block::Kind::Unguarded; });
}

Verdict verdict_on(const Call& call) {
  Hash key = call.shape;
  if (call.threads == 1) {  // then it matters which views share a block
    for (const Call::View& view : call.views)
      key.high = key.high * 1'000'003 + call.first_in_block_of(view);
  }
  auto& known = call.site->verdicts;
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() > most_verdicts) known.clear();
  return known[key] = judge(call);
}

std::byte* place_of(const Part& part, const Loop& loop) {
  return static_cast<std::byte*>(loop.value) + part.offset;
}

const char* why_not_from_first_value(const Translation& translation, const Loop& loop) {
  for (std::size_t k = 0; k < translation.parts.size(); ++k) {
    const Part& part = translation.parts[k];
    if (part.offset + ir::size_of(part.type) > static_cast<std::int64_t>(loop.value_bytes))
      return "it reaches beyond its accumulator";
    const Bits first = ir::load(place_of(part, loop), part.type);
    if ((part.is_truth_value && first > 1) ||
        (loop.pattern == Pattern::Scan && first != translation.merge.identities[k]))
      return "its reducer does not start from the operation's identity";
  }
  return nullptr;
}

/// Into the reducer's first value.
void merge_results(const Translation& translation, std::span<const Bits> results,
                   const Loop& loop) {
  static thread_local std::array<Bits, 2048> values;
  const ir::Join& merge = translation.merge;
  ir::run_straight_line(merge.body, values, [&](const Instr& input) {
    const Part& part = translation.parts[input.imm / 2];
    return input.imm % 2 == 0 ? ir::load(place_of(part, loop), part.type) : results[input.imm / 2];
  });
  for (std::size_t k = 0; k < translation.parts.size(); ++k) {
    const Part& part = translation.parts[k];
    ir::store(place_of(part, loop), part.type, values[merge.outputs[k]]);
  }
}

class Launcher {
 public:
  static Launcher& of_this_thread() {
    return PerThread<Launcher>::get([] {
      settings();  // a bad one throws from the first loop
      return new Launcher;
    });
  }
  void at_thread_end() { batch_.flush(); }

  bool launch(const Loop& loop, const void* frame) {
    const Unguarded unguarded(batch_);
    SiteState& site = state_of(loop);
    label.length = 0;
    evaluation_.loop = &loop;
    evaluation_.frame = frame;
    evaluation_.pending = &batch_;
    const char* refusal = try_launch(loop, site);
    if (refusal) {
      batch_.flush();
      batch_.turn().begin_native();
    }
    if (settings().explain && refusal) natives_.push_back({&site, refusal, Stopwatch(true)});
    if (settings().explain && !refusal) report::note_translated();
    return !refusal;
  }

  void ran_natively() {
    if (natives_.empty()) return;
    const Unguarded unguarded(batch_);
    report::note_native(natives_.back().site->source, natives_.back().reason,
                        natives_.back().watch.lap());
    natives_.pop_back();
  }

  bool copy(void* to, const void* from, std::size_t bytes) {
    const auto find = [&](const void* address, Call::View& view) {
      const auto first = std::bit_cast<std::uintptr_t>(address);
      view.block = find_block(first, {}, __builtin_frame_address(0), &view.hint);
      view.offset = static_cast<std::int64_t>(first - view.block.start);
      return view.block.kind == Block::Kind::Heap && view.block.contains(first + bytes - 1);
    };
    Call::View target;
    Call::View source;
    if (bytes == 0 || !find(to, target) ||
        (from && (!find(from, source) || source.block.start == target.block.start)))
      return false;
    const Unguarded unguarded(batch_);
    if (!has_room_on_stack(__builtin_frame_address(0)) || !batch_.turn().take()) return false;
    batch_.add_copy(target, from ? &source : nullptr, static_cast<std::int64_t>(bytes));
    return true;
  }

 private:
  struct Native {
    const SiteState* site;
    const char* reason;
    Stopwatch watch;
  };

  SiteState& state_of(const Loop& loop) {
    const std::size_t place = number_of(*loop.site);
    if (sites_.size() <= place) sites_.resize(place + 1);
    if (!sites_[place]) {
      constexpr std::array calls{"parallel_for", "parallel_reduce", "parallel_scan"};
      // The report may outlive the library that the name is in.
      const char* file = settings().explain ? strdup(loop.site->file) : loop.site->file;
      sites_[place] = std::make_unique<SiteState>();
      sites_[place]->source = {calls.at(static_cast<int>(loop.pattern)),
                               {label.text.data(), label.length},
                               detail::Location(file, static_cast<int>(loop.site->line))};
      sites_[place]->call.site = sites_[place]->probe.site = sites_[place].get();
    }
    return *sites_[place];
  }

  /// Those of the host program's loads that may read what the call writes.
  [[nodiscard]] std::set<int> changing_loads(const Translation& translation,
                                             const Call& call) const {
    std::set<int> loads;
    for (const Evaluation::Read& read : evaluation_.reads) {
      if (writes_at(call, read.address)) loads.merge(std::set(translation.loads.at(read.instr)));
    }
    return loads;
  }

  /// Finds or makes the translation for this launch, puts it first, and binds it.
  const char* choose_translation(const Loop& loop, SiteState& site) {
    auto& all = site.translations;
    std::set<int> changing;
    for (std::size_t k = 0;; ++k) {
      if (k == all.size()) {
        if (k == most_translations)
          return (site.refusal = "its branches keep changing from call to call").c_str();
        all.push_back(translate(evaluation_, changing));
        if (!all.back()->host.run(evaluation_)) return (site.refusal = all.back()->refusal).c_str();
      }
      const Translation& translation = *all[k];
      if ((translation.threads > 1) != (loop.threads > 1) ||
          translation.scratch_bytes != loop.scratch_bytes || !translation.host.run(evaluation_))
        continue;
      const char* refusal = translation.refusal.empty()
                                ? bind(translation.main, evaluation_, site.call)
                                : translation.refusal.c_str();
      if (std::set<int> more = refusal ? std::set<int>() : changing_loads(translation, site.call);
          !more.empty()) {
        changing.merge(more);
        changing.insert(translation.changing.begin(), translation.changing.end());
        continue;
      }
      if (!translation.refusal.empty() && !translation.host.has_conditions())
        site.refusal = translation.refusal;
      std::swap(all[k], all.front());
      return refusal;
    }
  }

  /// Runs the probe, to see whether any iteration comes to what cannot be translated.
  const char* probe(const Translation& translation, SiteState& site) {
    const char* reason = translation.probe_reason.c_str();
    if (const char* refusal = bind(translation.probe, evaluation_, site.probe)) return refusal;
    const auto is_written = [&](const Call::View& view) {
      return writes_at(site.call, view.block.start);
    };
    if ((site.call.threads == 1 || translation.probe_follows_stores) &&
        std::ranges::any_of(site.probe.views, is_written))
      return reason;
    const Verdict verdict = verdict_on(site.probe);
    if (verdict.strays) return reason;
    if (verdict.may_stray) batch_.flush();
    batch_.add(site.probe);
    batch_.flush();
    return batch_.results()[0] != 0 ? (site.refusal = reason).c_str() : nullptr;
  }

  /// Null if Sennit has taken the loop. Otherwise the reason.
  const char* try_launch(const Loop& loop, SiteState& site) {
    if (loop.refusal) return loop.refusal;
    if (site.plans >= least_plans_to_give_up && 4 * site.plans > site.batches &&
        site.seconds_lost > most_seconds_lost && site.refusal.empty())
      site.refusal = "its range or its offsets keep changing, and it is too short to schedule anew";
    if (!site.refusal.empty()) return site.refusal.c_str();
    if (!has_room_on_stack(evaluation_.frame)) return "its thread's stack is small";
    if (!batch_.turn().take()) return "it is inside another loop, or several threads start loops";
    if (fegetround() != FE_TONEAREST || fegetexcept() != 0 || &sennit_tests_float_flags)
      return "the program has changed the rounding mode, or looks for floating-point exceptions";
    for (int d = 0; d < loop.rank; ++d) {
      if (loop.hi[d] <= loop.lo[d]) return nullptr;
    }
    if (const char* refusal = choose_translation(loop, site)) return refusal;

    const Translation& translation = *site.translations.front();
    const Verdict verdict = verdict_on(site.call);
    const bool may_collide = loop.threads == 1 && verdict.may_collide;
    if (verdict.strays) return "an index in it lies outside the array that its pointer is in";
    if (!loop.is_row_major && (may_collide || translation.shows_order))
      return "its result may depend on the order of its tiles";
    if (const char* refusal = why_not_from_first_value(translation, loop)) return refusal;
    if (const char* refusal = translation.probe.body ? probe(translation, site) : nullptr)
      return refusal;

    if (verdict.may_stray) batch_.flush();
    batch_.add(site.call);
    if (loop.wants_value || translation.may_give_up || verdict.may_stray || is_unguarded(site.call))
      batch_.flush();
    if (translation.may_give_up && batch_.results().back() != 0)
      return "its minimum or maximum has met a NaN";
    if (loop.wants_value) merge_results(translation, batch_.results(), loop);
    return nullptr;
  }

  Batch batch_;
  Evaluation evaluation_;
  std::vector<std::unique_ptr<SiteState>> sites_;  // by number
  std::vector<Native> natives_;                    // that are running, for the report
};

}  // namespace

bool launch(const Loop& loop) {
  return loop.site && sennit_thread_state &&
         Launcher::of_this_thread().launch(loop, __builtin_frame_address(0));
}

void ran_natively(Site* site) {
  if (!site || !sennit_thread_state) return;
  Turn::end_native();
  if (settings().explain) Launcher::of_this_thread().ran_natively();
}

bool sennit_copy(void* to, const void* from, std::size_t bytes) {
  return sennit_thread_state && Launcher::of_this_thread().copy(to, from, bytes);
}

void sennit_label(const char* text, std::size_t length) noexcept {
  label.length = std::string_view(text, length).copy(label.text.data(), label.text.size());
}

bool sennit_zero(void* to, std::size_t bytes) { return sennit_copy(to, nullptr, bytes); }

}  // namespace sennit::plain
