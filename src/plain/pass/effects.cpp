#include "plain/pass/effects.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include <array>

#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

using namespace llvm;

// These touch no array of the program's, and order no other thread's work. `free` holds back what
// is pending. With a Kokkos tool loaded, nothing is ever pending.
constexpr std::array harmless_names{"malloc",        "calloc",       "free",
                                    "aligned_alloc", "sennit_label", "memalign"};
constexpr std::array harmless_prefixes{"_Znwm",
                                       "_Znam",
                                       "_ZdlPv",
                                       "_ZdaPv",
                                       "_ZNSaIcE",
                                       "omp_get_",
                                       "omp_in_parallel",
                                       "__kmpc_global_thread_num",
                                       "_ZN6Kokkos5fenceE",
                                       "_ZN6Kokkos14is_initializedE",
                                       "_ZN6Kokkos12is_finalizedE",
                                       "_ZN6Kokkos5Tools",
                                       "_ZN6Kokkos9Profiling",
                                       "_ZN6Kokkos9HostSpace",
                                       "_ZNK6Kokkos9HostSpace",
                                       "_ZN6Kokkos6SerialC",
                                       "_ZN6Kokkos6OpenMPC",
                                       "_ZNK6Kokkos6OpenMP",
                                       "_ZNK6Kokkos6Serial",
                                       "_ZN6Kokkos6OpenMP11concurrency",
                                       "_ZN6Kokkos6OpenMP17impl_static_fence",
                                       "_ZN6Kokkos6OpenMP5fence",
                                       "_ZN6Kokkos6OpenMP19impl_is_initialized",
                                       "_ZN6Kokkos6Serial19impl_is_initialized",
                                       "_ZN6Kokkos6OpenMP25impl_max_hardware_threads",
                                       "_ZN6Kokkos4Impl14SerialInternal9singleton",
                                       "_ZN6Kokkos4Impl14OpenMPInternal9singleton",
                                       "_ZN6Kokkos4Impl15hostspace_fence",
                                       "_ZN6Kokkos4Impl22SharedAllocationRecordI",
                                       "_ZN6Kokkos4Impl28SharedAllocationRecordCommonI",
                                       "_ZNK6Kokkos4Impl22SharedAllocationRecordI",
                                       "_ZNK6Kokkos4Impl28SharedAllocationRecordCommonI",
                                       "_ZN6Kokkos4Impl16fill_host_accessible",
                                       "_ZN6Kokkos4Impl32fill_host_accessible_header_info",
                                       "_ZTHN6Kokkos",
                                       "_ZTWN6Kokkos"};
constexpr std::array string_prefixes{"_ZNSt7__cxx1112basic_stringIc",
                                     "_ZNKSt7__cxx1112basic_stringIc"};
constexpr std::array loop_prefixes{
    "_ZNK6Kokkos4Impl11ParallelForI", "_ZNK6Kokkos4Impl14ParallelReduceI",
    "_ZNK6Kokkos4Impl12ParallelScanI", "_ZNK6Kokkos4Impl21ParallelScanWithTotalI"};
constexpr std::array reading_names{"strlen", "strcmp", "strncmp", "memcmp", "bcmp", "memchr"};

bool starts_with_any(StringRef name, ArrayRef<const char*> prefixes) {
  return any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// A loop on the stack, or on a global that can change, is never left pending.
void add_access(Effects& effects, Value* address, bool writes) {
  if (address->getType()->getPointerAddressSpace() != 0) {
    effects.needs_flush = true;
    return;
  }
  SmallVector<const Value*> objects;
  getUnderlyingObjects(address, objects);
  const auto is_off_heap = [](const Value* object) {
    const auto* call = dyn_cast<IntrinsicInst>(object);
    return isa<AllocaInst, Constant>(object) ||
           (call && call->getIntrinsicID() == Intrinsic::threadlocal_address);
  };
  if (!all_of(objects, is_off_heap)) effects.accesses.push_back({address, writes});
}

void add_intrinsic(Effects& effects, IntrinsicInst& call) {
  switch (call.getIntrinsicID()) {
    case Intrinsic::memcpy:
    case Intrinsic::memmove: add_access(effects, call.getArgOperand(1), false); [[fallthrough]];
    case Intrinsic::memset: add_access(effects, call.getArgOperand(0), true); return;
    case Intrinsic::prefetch:
    case Intrinsic::stacksave:
    case Intrinsic::stackrestore:
    case Intrinsic::vastart:
    case Intrinsic::vacopy:
    case Intrinsic::vaend: return;
    default: effects.needs_flush = !call.doesNotAccessMemory() && !call.isAssumeLikeIntrinsic();
  }
}

/// Whether it is a known function of a library, whose effects are then in `effects`.
bool add_known_function(Effects& effects, CallBase& call, const Function& callee,
                        const TargetLibraryInfo& libraries) {
  const StringRef name = callee.getName();
  if (name == "sennit_copy" || name == "sennit_zero" ||
      name.starts_with("_ZN6sennit5plain6launchE")) {
    effects.may_defer = true;
    return true;
  }
  if (is_contained(harmless_names, name) ||
      (starts_with_any(name, harmless_prefixes) && !name.contains("reallocate") &&
       name != "omp_get_wtime")) {
    // Dropping a View destroys its elements, in a loop.
    effects.may_defer = name.contains("9decrementE");
    return true;
  }
  if (const bool is_string = starts_with_any(name, string_prefixes);
      is_string || is_contained(reading_names, name)) {
    for (unsigned k = 0; k < call.arg_size(); ++k) {
      if (!call.getArgOperand(k)->getType()->isPointerTy()) continue;
      add_access(effects, call.getArgOperand(k), is_string);
      if (is_string && call.getParamDereferenceableBytes(k) == sizeof(std::string))
        effects.accesses.push_back({call.getArgOperand(k), true, true});
    }
    return true;
  }
  LibFunc known{};
  const bool is_library = libraries.getLibFunc(callee, known);
  const auto is_address = [](const Value* value) { return value->getType()->isPointerTy(); };
  if (is_library && call.getType()->isFloatingPointTy() && none_of(call.args(), is_address))
    return true;
  effects.needs_flush = is_library || name.starts_with("__cxa_") || name.starts_with("__kmpc_");
  return effects.needs_flush;
}

void add_call(Effects& effects, CallBase& call, const TargetLibraryInfo& libraries) {
  for (unsigned k = 0; k < call.arg_size(); ++k) {
    if (call.isByValArgument(k)) add_access(effects, call.getArgOperand(k), false);
  }
  const Function* callee = call.getCalledFunction();
  if (auto* intrinsic = dyn_cast<IntrinsicInst>(&call)) {
    add_intrinsic(effects, *intrinsic);
  } else if (call.isInlineAsm()) {
    effects.needs_flush = !call.doesNotAccessMemory() || call.mayHaveSideEffects();
  } else if (!callee || !callee->isDeclarationForLinker() ||
             !add_known_function(effects, call, *callee, libraries)) {
    effects.may_defer = true;
    effects.may_leave = !callee || !callee->isStrongDefinitionForLinker() ||
                        !callee->isDSOLocal() || !is_guarded(*callee);
  }
}

}  // namespace

Effects effects_of(Instruction& instr, const TargetLibraryInfo& libraries) {
  Effects effects;
  if (instr.getMetadata(counts_references)) return effects;
  Value* address = getLoadStorePointerOperand(&instr);
  if (auto* call = dyn_cast<CallBase>(&instr)) {
    add_call(effects, *call, libraries);
  } else if (instr.isAtomic() || instr.isVolatile()) {
    const bool tests_static = isa<LoadInst>(instr) && address->getName().starts_with("_ZGV");
    effects.needs_flush = !tests_static;
  } else if (address) {
    add_access(effects, address, isa<StoreInst>(instr));
  }
  return effects;
}

bool is_guarded(const Function& function) {
  const StringRef name = function.getName();
  const bool is_kokkos_loop = starts_with_any(name, loop_prefixes) && !name.contains("5TakenI");
  return !function.isDeclarationForLinker() && !function.hasFnAttribute(Attribute::Naked) &&
         !is_kokkos_loop;
}

bool is_called_by_kokkos(const Function& function) {
  const StringRef name = function.getName();
  return name.starts_with("_ZN6Kokkos4Impl") && name.contains("10deallocateI") &&
         name.contains("SharedAllocationRecordIvv");
}

}  // namespace sennit::plain
