// A plain body over Sennit's own Views, as a trace.
#pragma once

#include "plain/own/elements.hpp"
#include "sennit/detail/plain_loop.hpp"
#include "trace/tracer.hpp"

namespace sennit::plain {

/// It holds for the launches that pass its host program.
struct OwnTranslation {
  HostProgram host;
  std::string refusal;  // if not empty, there is no trace
  trace::Trace trace;   // each launch fills in its views and numbers
  std::vector<Field> fields;
  std::vector<NumberSource> numbers;
};

/// It never throws Untranslatable, but gives that as the refusal.
std::unique_ptr<OwnTranslation> translate_own(const Source& source, const detail::PlainLoop& loop,
                                              Evaluation& evaluation);

}  // namespace sennit::plain
