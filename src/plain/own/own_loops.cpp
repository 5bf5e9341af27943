// Sennit's own loops with plain bodies: recorded like traced ones if they can be translated.
#include <unordered_map>

#include "ir/evaluate.hpp"
#include "plain/lift/body.hpp"
#include "plain/own/own_report.hpp"
#include "plain/own/own_translation.hpp"
#include "runtime/api/names.hpp"
#include "runtime/api/plain_loop.hpp"
#include "support/settings.hpp"
#include "support/threads/per_thread.hpp"

namespace sennit {
namespace plain {
namespace {

using detail::Handle;
using detail::Iterations;
using detail::PlainLoop;

/// A body is translated again for each way that its uniform branches go, up to this many times.
constexpr std::size_t most_translations = 32;

std::vector<std::unique_ptr<OwnTranslation>>& translations_of(Site& site) {
  using Table = std::unordered_map<std::size_t, std::vector<std::unique_ptr<OwnTranslation>>>;
  return PerThread<Table>::get([] { return new Table; })[number_of(site)];
}

Loop loop_of(const Iterations& range, const PlainLoop& plain) {
  // Atomics may be made in any order, as in a traced loop; two threads say so.
  Loop loop{.site = static_cast<Site*>(plain.lifted.site),
            .closure = plain.body,
            .closure_bytes = plain.code.body_bytes,
            .rank = range.box.rank,
            .threads = 2};
  std::ranges::copy(range.box.lo, loop.lo);
  std::ranges::copy(range.box.hi, loop.hi);
  if (range.end) loop.hi[0] = std::numeric_limits<std::int64_t>::max();
  return loop;
}

/// Leaves its host program's values in `evaluation`. Null if the body has too many forms.
OwnTranslation* find_translation(const Source& source, const PlainLoop& loop,
                                 Evaluation& evaluation) {
  auto& known = translations_of(*evaluation.loop->site);
  for (const auto& translation : known) {
    if (translation->host.run(evaluation)) return translation.get();
  }
  if (known.size() == most_translations) return nullptr;
  OwnTranslation* made = known.emplace_back(translate_own(source, loop, evaluation)).get();
  return made->host.run(evaluation) ? made : nullptr;
}

/// Fills in the trace's views and numbers, or says why this launch cannot use it.
const char* bind(OwnTranslation& translation, const Evaluation& evaluation) {
  trace::Trace& trace = translation.trace;
  trace.views.clear();
  for (const Field& field : translation.fields) {
    auto* storage = std::bit_cast<detail::Storage*>(evaluation.values[field.storage]);
    if (!storage) return "it holds an empty View";
    const auto start = std::bit_cast<std::uintptr_t>(storage->address());
    for (const Evaluation::Read& read : evaluation.reads) {
      if (start != 0 && read.address - start < static_cast<std::uint64_t>(storage->bytes()))
        return "it reaches the memory of one of its Views through a pointer too";
    }
    const ir::Layout layout = field.layout(evaluation.values);
    trace.raw.views[trace.views.size()] = ir::param_for(layout);
    trace.views.push_back({detail::StorageRef(storage), layout});
  }
  for (std::size_t k = 0; k < trace.numbers.size(); ++k) {
    const NumberSource& number = translation.numbers[k];
    trace.numbers[k] = ir::convert(evaluation.values[number.slot],
                                   translation.host.code.body[number.slot].type, number.type);
  }
  return nullptr;
}

/// Returns why it has not recorded the loop, or an empty text if it has.
std::string_view try_to_record(const Source& source, const Iterations& range, const PlainLoop& loop,
                               Handle* results) {
  if (range.begin) return "its range begins at a Scalar";
  Recorder& recorder = Recorder::of_this_thread();
  const Loop launch = loop_of(range, loop);
  Evaluation evaluation{.loop = &launch, .frame = __builtin_frame_address(0)};
  OwnTranslation* translation = find_translation(source, loop, evaluation);
  if (translation && !evaluation.reads.empty()) {
    // A snapshot would differ from what a native step sees, unless that step is refused anyway.
    if (BodyScope::innermost() && !runtime::refers_to_locals(loop))
      return "it reads through a pointer, and a graph must do that at each launch";
    if (!BodyScope::innermost() && recorder.is_deferring()) {  // on wrapped memory, perhaps
      recorder.queue().flush();
      translation = find_translation(source, loop, evaluation);
    }
  }
  if (!translation) return "its branches on host values go too many ways";
  if (!translation->refusal.empty()) return translation->refusal;
  if (const char* reason = bind(*translation, evaluation)) {
    translation->trace.views.clear();
    return reason;
  }

  translation->trace.raw.is_independent = range.is_independent;
  recorder.record(runtime::call_over(source, range, loop.code.parts, results), translation->trace);
  return {};
}

}  // namespace
}  // namespace plain

void detail::record_plain(const Label& label, const Iterations& range, const PlainLoop& loop,
                          Handle* results) {
  const Source source{loop.code.scans           ? "parallel_scan"
                      : loop.code.parts.empty() ? "parallel_for"
                                                : "parallel_reduce",
                      std::string(label.text), label.where};
  Recorder::check_may_record(source);
  runtime::check_bounds_exist(source, range);
  runtime::check_range(source, range.box);
  const std::string_view reason = loop.lifted.site
                                      ? plain::try_to_record(source, range, loop, results)
                                  : loop.code.has_own_reducer ? "its reducer is not a built-in one"
                                                              : "sennit-c++ has not built it";
  if (settings().explain) plain::note_own_loop(source, reason);
  if (!reason.empty()) runtime::record_natively(source, reason, range, loop, results);
}

}  // namespace sennit
