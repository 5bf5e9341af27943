#include "trace/body.hpp"

#include "ir/known_numbers.hpp"
#include "ir/serialise.hpp"
#include "ir/verify.hpp"
#include "support/topology.hpp"
#include "trace/build_ssa.hpp"
#include "trace/check_accumulators.hpp"
#include "trace/contract.hpp"
#include "trace/guard_extremes.hpp"
#include "trace/scan.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {
namespace {

constexpr std::size_t max_cached_bodies = 4096;

}  // namespace

std::shared_ptr<const Body> make_body(ir::Kernel kernel) {
  ir::verify(kernel);
  auto body = std::make_shared<Body>();
  std::string bytes;
  ir::serialise(kernel, bytes);
  body->id = hash_bytes(bytes);
  body->numbers_in_addresses = ir::numbers_in_addresses(kernel);
  body->writes.resize(kernel.views.size());
  for (const ir::Instr& instr : kernel.body) {
    if (ir::writes(instr.kind)) body->writes[instr.imm] = true;
  }
  body->kernel = std::move(kernel);
  return body;
}

std::shared_ptr<const Body> BodyCache::body_of(const Trace& trace, const Source& source) {
  const ir::Kernel& raw = trace.raw;
  bytes_.assign(1, trace.contracts ? 'c' : '-');
  ir::serialise(raw, bytes_);
  const Hash key = hash_bytes(bytes_);
  if (const auto found = bodies_.find(key); found != bodies_.end()) return found->second;

  check_accumulators_assigned(raw, source);
  ir::Kernel kernel = build_ssa(raw);
  check_accumulators(kernel.scan == ir::Scan::None ? kernel : without_effects(kernel), source);
  kernel = guard_extremes(kernel);
  if (trace.contracts && host_has_fma()) kernel = contract(kernel);
  if (kernel.scan == ir::Scan::Blocked) kernel = with_shadows(kernel);
  if (bodies_.size() >= max_cached_bodies) bodies_.clear();
  return bodies_[key] = make_body(std::move(kernel));
}

}  // namespace sennit::trace
