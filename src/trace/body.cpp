#include "trace/body.hpp"

#include "ir/analysis/known_numbers.hpp"
#include "ir/analysis/running.hpp"
#include "ir/rewriter.hpp"
#include "ir/serialise.hpp"
#include "ir/transform/build_ssa.hpp"
#include "ir/transform/contract.hpp"
#include "ir/verify.hpp"
#include "trace/reducers/check_accumulators.hpp"
#include "trace/scan.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {
namespace {

constexpr std::size_t max_cached_bodies = 4096;
constexpr std::size_t max_entries_per_trace = 32;

bool guards_check_or_while(const ir::Kernel& raw) {
  ir::Rewriter out(raw);
  out.add(ir::make(Kind::Block));  // for a Return to leave
  ir::Kernel kernel = out.run([&](Id /*id*/, const Instr& instr) { return out.add(instr); });
  kernel.add(ir::make(Kind::End));
  const std::vector<bool> guarded = ir::find_guarded(kernel);
  for (Id id = 0; id < kernel.size(); ++id) {
    const Kind kind = kernel.body[id].kind;
    if (guarded[id] && (kind == Kind::Check || kind == Kind::Loop)) return true;
  }
  return false;
}

ir::Kernel with_serial_results(const Trace& trace, std::span<const NumberFact> facts,
                               const Source& source) {
  std::vector<Amendments> loops;
  const auto check = [&](const Accumulators& accumulators) {
    Amendments needed = check_accumulators(trace.raw, accumulators, facts, source);
    if (!needed.rejoined.empty() || !needed.checked.empty()) loops.push_back(std::move(needed));
  };
  std::ranges::for_each(trace.nested, check);
  if (!trace.raw.reductions.empty()) check(accumulators_of(trace.raw));
  // A rejoined iteration starts from the identity, and so takes every branch that tests it.
  const bool runs_in_order = !loops.empty() && !loops.back().accumulators.is_nested() &&
                             !loops.back().rejoined.empty() && guards_check_or_while(trace.raw);
  if (runs_in_order) loops.pop_back();
  ir::Kernel kernel = loops.empty() ? trace.raw : amend_reductions(trace.raw, loops, source);
  if (runs_in_order) kernel.scan = ir::Scan::Serial;
  return kernel;
}

}  // namespace

std::shared_ptr<const Body> make_body(ir::Kernel kernel) {
  ir::verify(kernel);
  auto body = std::make_shared<Body>();
  std::string bytes;
  ir::serialise(kernel, bytes);
  body->id = hash_bytes(bytes);
  body->numbers_in_addresses = ir::numbers_in_addresses(kernel);
  body->writes.resize(kernel.views.size());
  for (const Instr& instr : kernel.body) {
    if (ir::writes(instr.kind)) body->writes[instr.imm] = true;
  }
  body->kernel = std::move(kernel);
  return body;
}

std::shared_ptr<const Body> BodyCache::body_of(const Trace& trace, const Source& source,
                                               bool has_fma) {
  const bool contracts = trace.contracts && has_fma;
  bytes_.assign(1, contracts ? 'c' : '-');
  ir::serialise(trace.raw, bytes_);
  for (const Accumulators& nested : trace.nested) {
    append_bytes(bytes_, &nested.loop);
    append_bytes(bytes_, nested.parts.data(), nested.parts.size());
  }
  auto& [recent_bytes, key] = recent_[trace.raw.body.size() % recent_.size()];
  if (recent_bytes != bytes_) {
    key = hash_bytes(bytes_);
    recent_bytes.swap(bytes_);
  }
  for (auto [entry, end] = bodies_.equal_range(key); entry != end; ++entry) {
    if (facts_hold(entry->second.facts, trace.numbers)) return entry->second.body;
  }

  Entry entry;
  if (!trace.raw.reductions.empty() || !trace.nested.empty())
    entry.facts = facts_about(trace.raw, trace.numbers);
  ir::Kernel kernel = ir::build_ssa(with_serial_results(trace, entry.facts, source));
  if (contracts) kernel = ir::contract(kernel);
  if (kernel.scan == ir::Scan::Blocked) kernel = with_shadows(kernel);
  entry.body = make_body(std::move(kernel));
  if (bodies_.size() >= max_cached_bodies) bodies_.clear();
  if (bodies_.count(key) >= max_entries_per_trace) bodies_.erase(key);
  return bodies_.emplace(key, std::move(entry))->second.body;
}

}  // namespace sennit::trace
