#include "plain/own/own_translation.hpp"

#include "plain/lift/body.hpp"
#include "plain/lift/structure.hpp"
#include "plain/lift/untranslatable.hpp"
#include "plain/own/choices.hpp"
#include "trace/scan.hpp"

namespace sennit::plain {
namespace {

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
  if (checked_kernel(translation.trace.raw).has_checks())
    refuse("the result of its reduction may depend on the order");
  translation.fields = elements.fields();
  translation.numbers = values.numbers();
}

}  // namespace

std::unique_ptr<OwnTranslation> translate_own(const Source& source, const detail::PlainLoop& loop,
                                              Evaluation& evaluation) {
  auto translation = std::make_unique<OwnTranslation>();
  translation->refusal = with_body(evaluation, [&](llvm::Function& body) {
    lift_own(source, loop, body, evaluation, *translation);
  });
  translation->trace.numbers.resize(translation->trace.raw.numbers);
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
