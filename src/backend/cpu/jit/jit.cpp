#include "backend/cpu/jit/code_cache.hpp"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include "backend/check_failure.hpp"
#include "ir/evaluate.hpp"
#include "ir/math_library.hpp"
#include "support/error.hpp"
#include "support/process/fork.hpp"

namespace sennit::backend::cpu {
namespace {

namespace orc = llvm::orc;

template <class T>
void apply_by_lane(Op op, int lanes, T* a, const T* b) {
  for (int k = 0; k < lanes; ++k) a[k] = ir::call_math(op, a[k], b[k]);
}

void math_by_lane(int op, int type, int lanes, void* a, const void* b) noexcept {
  if (static_cast<ir::Type>(type) == ir::Type::F32) {
    apply_by_lane(static_cast<Op>(op), lanes, static_cast<float*>(a), static_cast<const float*>(b));
  } else {
    apply_by_lane(static_cast<Op>(op), lanes, static_cast<double*>(a),
                  static_cast<const double*>(b));
  }
}

void print(const char* text, int type, ir::Bits value) noexcept {
  ir::print_text(text, static_cast<ir::Type>(type), value);
}

void report(FailureSlot* slot, const CheckFailure* failure) noexcept { slot->report(*failure); }

int should_stop(FailureSlot* slot) noexcept { return slot->should_stop() ? 1 : 0; }

// For a CPU with no instructions for these. A half is passed in the low bits of a float's register.
float widen(float half) noexcept { return ir::from_bits<Float16>(ir::to_bits(half)); }
float narrow(float value) noexcept { return ir::from_bits<float>(ir::to_bits(Float16{value})); }

void* address_of(const std::string& symbol) {
  if (symbol == "__extendhfsf2") return reinterpret_cast<void*>(&widen);
  if (symbol == "__truncsfhf2") return reinterpret_cast<void*>(&narrow);
  if (symbol == failure_symbol) return reinterpret_cast<void*>(&report);
  if (symbol == poll_symbol) return reinterpret_cast<void*>(&should_stop);
  if (symbol == print_symbol) return reinterpret_cast<void*>(&print);
  if (symbol == math_helper_symbol) return reinterpret_cast<void*>(&math_by_lane);
  if (symbol.starts_with("Sleef_")) return ir::sleef_symbol(symbol);
  return dlsym(RTLD_DEFAULT,
               symbol.c_str());  // memset, or floor on a CPU that has no such instruction
}

/// Supplies the functions that kernels call, as they are first asked for.
class Helpers final : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/,
                            orc::JITDylib& library, orc::JITDylibLookupFlags /*flags*/,
                            const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = address_of((*name).str())) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    return found.empty() ? llvm::Error::success()
                         : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

template <class T>
T take(llvm::Expected<T> expected) {
  if (!expected) fail("cannot load compiled code: {}", llvm::toString(expected.takeError()));
  return std::move(*expected);
}

/// Links on the calling thread, and starts none of its own.
struct Linker {
  Linker()
      : session(take(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer(session),
        helpers(session.createBareJITDylib("helpers")) {
    helpers.addGenerator(std::make_unique<Helpers>());
  }

  static Linker& shared() {
    static auto* const linker = new Linker;
    return *linker;
  }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
  orc::JITDylib& helpers;
  detail::Mutex mutex;
  std::uint64_t libraries_made = 0;
};

}  // namespace

LoadedCode::LoadedCode(std::string_view object, bool has_join) {
  Linker& linker = Linker::shared();
  const std::lock_guard lock(linker.mutex);
  library_ = &linker.session.createBareJITDylib(std::to_string(linker.libraries_made++));
  library_->addToLinkOrder(linker.helpers);
  llvm::Error added = linker.layer.add(*library_, llvm::MemoryBuffer::getMemBufferCopy(object));
  auto symbol = added ? llvm::Expected<orc::ExecutorSymbolDef>(std::move(added))
                      : linker.session.lookup({library_}, kernel_symbol);
  if (!symbol) llvm::consumeError(linker.session.removeJITDylib(*library_));
  function_ = take(std::move(symbol)).getAddress().toPtr<KernelFunction>();
  if (has_join)
    join_ = take(linker.session.lookup({library_}, join_symbol)).getAddress().toPtr<JoinFunction>();
}

// NOLINTNEXTLINE(bugprone-exception-escape): the linker exists, since it loaded this code
LoadedCode::~LoadedCode() {
  Linker& linker = Linker::shared();
  const std::lock_guard lock(linker.mutex);
  llvm::consumeError(linker.session.removeJITDylib(*library_));
  linker.session.getSymbolStringPool()->clearDeadEntries();
}

}  // namespace sennit::backend::cpu
