#include "plain/lift/body.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>

#include <atomic>
#include <numeric>

#include "plain/lift/untranslatable.hpp"
#include "plain/markers.hpp"
#include "trace/body.hpp"
#include "trace/tracer.hpp"

namespace sennit::plain {

std::size_t number_of(Site& site) {
  static std::atomic<std::int64_t> sites_numbered{0};
  const std::atomic_ref number(site.number);
  if (std::int64_t unset = 0; number.load(std::memory_order_relaxed) == 0)
    number.compare_exchange_strong(unset, ++sites_numbered);
  return number.load(std::memory_order_relaxed);
}

std::string with_body(Evaluation& evaluation, detail::FunctionRef<void(llvm::Function&)> lift) {
  evaluation.values.clear();
  evaluation.reads.clear();
  const Site& site = *evaluation.loop->site;
  llvm::LLVMContext context;
  auto module = llvm::parseBitcodeFile({{site.bitcode, site.bitcode_bytes}, "body"}, context);
  if (!module) return "its bitcode cannot be read: " + llvm::toString(module.takeError());
  try {
    lift(*(*module)->getFunction(markers::body));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

ir::Kernel checked_kernel(ir::Kernel raw) {
  trace::Trace trace{.raw = std::move(raw), .contracts = false};
  // The numbers change from launch to launch, so these give the checks nothing to rely on.
  trace.numbers.resize(trace.raw.numbers);
  std::iota(trace.numbers.begin(), trace.numbers.end(), Bits{0x5a5a});
  try {
    return trace::BodyCache().body_of(trace, {}, false)->kernel;
  } catch (const Error&) {
    // What is a mistake in a traced reduction is only C++ here, which running natively gets right.
    if (trace.raw.reductions.empty()) throw;
    refuse("it uses the partial result of its reduction");
  }
}

}  // namespace sennit::plain
