#include "plain/own/own_translation.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>

#include <numeric>

#include "plain/lift/structure.hpp"
#include "plain/lift/untranslatable.hpp"
#include "plain/markers.hpp"
#include "plain/own/choices.hpp"
#include "trace/scan.hpp"

namespace sennit::plain {
namespace {

/// What is a mistake in a traced reduction is only C++ here, which running natively gets right.
void check_reductions(const Source& source, trace::Trace& trace) {
  // The numbers change from launch to launch, so these give the checks nothing to rely on.
  trace.numbers.resize(trace.raw.numbers);
  std::iota(trace.numbers.begin(), trace.numbers.end(), Bits{0x5a5a});
  bool may_fail = false;
  try {
    may_fail = trace::BodyCache().body_of(trace, source, false)->kernel.has_checks();
  } catch (const Error&) {
    if (trace.raw.reductions.empty()) throw;
    refuse("it uses the partial result of its reduction");
  }
  if (may_fail) refuse("the result of its reduction may depend on the order");
}

void lift_own(const Source& source, const detail::PlainLoop& loop, llvm::Function& body,
              Evaluation& evaluation, OwnTranslation& translation) {
  const std::set<int> changing;
  Uniforms uniforms(body, translation.host, evaluation, changing);
  uniforms.specialise();
  if (const std::string reason = cut_unsupported(body); !reason.empty()) refuse(reason);
  select_elements(body);

  const std::span<const ir::Reduction> parts = loop.code.parts;
  ir::Kernel raw{.rank = evaluation.loop->rank};
  Values values(raw, uniforms);
  Pointers pointers(raw, body.getDataLayout(), uniforms, values);
  Elements elements(raw, uniforms, values, pointers);
  elements.reductions = parts;
  elements.offsets = {loop.lifted.offsets, parts.size()};
  Accesses accesses(raw, body, *evaluation.loop, uniforms, values, pointers, &elements);
  write_blocks(raw, body, uniforms, values, pointers, accesses);
  raw.numbers = static_cast<int>(values.numbers().size());
  if (loop.code.scans) raw.scan = trace::scan_for(parts);
  if (std::ranges::count(parts, ir::Combine::Custom, &ir::Reduction::combine) > 0) {
    trace::Tracer tracer;
    raw.join = trace::trace_join(tracer, source, *loop.lifted.reducers);
  }
  translation.trace = {.raw = with_stored_types(raw), .contracts = false};
  check_reductions(source, translation.trace);
  translation.fields = elements.fields();
  translation.numbers = values.numbers();
}

}  // namespace

std::unique_ptr<OwnTranslation> translate_own(const Source& source, const detail::PlainLoop& loop,
                                              Evaluation& evaluation) {
  auto translation = std::make_unique<OwnTranslation>();
  evaluation.values.clear();
  evaluation.reads.clear();
  const Site& site = *evaluation.loop->site;
  llvm::LLVMContext context;
  auto module = llvm::parseBitcodeFile({{site.bitcode, site.bitcode_bytes}, "body"}, context);
  try {
    if (!module) refuse("its bitcode cannot be read: " + llvm::toString(module.takeError()));
    lift_own(source, loop, *(*module)->getFunction(markers::body), evaluation, *translation);
  } catch (const Error& error) {
    translation->refusal = error.what();
  }
  std::vector<Id> wanted;
  for (const Field& field : translation->fields) {
    wanted.insert(wanted.end(), {field.storage, field.offset});
    wanted.insert(wanted.end(), field.extents.begin(), field.extents.end());
    wanted.insert(wanted.end(), field.strides.begin(), field.strides.end());
  }
  for (const NumberSource& number : translation->numbers) wanted.push_back(number.slot);
  translation->host.finish(wanted);
  return translation;
}

}  // namespace sennit::plain
