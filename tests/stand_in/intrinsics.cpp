// The functions that shim.cuh declares.
#include <dlfcn.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "../../src/ir/elementary.hpp"
#include "grid.hpp"
#include "races.hpp"

namespace stand_in {
namespace {

using Bits = std::uint64_t;

template <class T>
T from_bits(Bits bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
Bits to_bits(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

/// Calls `visit` with a zero of the type that shim.cuh's `type_code` names.
template <class Visit>
Bits with_type(int type, const Visit& visit) {
  switch (type) {
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    case 5: return visit(std::int32_t{});
    case 6: return visit(float{});
    case 8: return visit(std::uint64_t{});
    case 9: return visit(std::int64_t{});
    case 10: return visit(double{});
    default:
      thread_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "T1", "the operand's type is not modelled");
  }
}

template <class T>
T combine(char operation, T old, T value, T expected) {
  const Bits a = to_bits(old);
  const Bits b = to_bits(value);
  switch (operation) {
    case '+': return std::is_integral_v<T> ? from_bits<T>(a + b) : static_cast<T>(old + value);
    case '-': return from_bits<T>(a - b);
    case '<': return std::min(old, value);
    case '>': return std::max(old, value);
    case '&': return from_bits<T>(a & b);
    case '|': return from_bits<T>(a | b);
    case '^': return from_bits<T>(a ^ b);
    case 'i': return from_bits<T>(a >= b ? 0 : a + 1);
    case '?': return old == expected ? value : old;
    default: return value;
  }
}

/// A CAS that changes part of a word may be a narrow atomic, which writes only that part.
void note_swap(CUdeviceptr address, std::size_t bytes, Bits changed) {
  if (changed == 0) return;
  const int first = std::countr_zero(changed) / 8;
  const int last = (63 - std::countl_zero(changed)) / 8;
  if (bytes != 4 || first / 2 != last / 2) return note_atomic_write(address, bytes);
  note_atomic_write(address + first, last - first + 1);
}

template <class T>
Bits apply_atomic(void* pointer, char operation, T value, T expected) {
  const CUdeviceptr address = address_of(pointer);
  // An exchange may be the first to write its target.
  if (operation == '=') note_atomic_write(address, sizeof(T));
  note_atomic_read(address, sizeof(T));
  const std::atomic_ref<T> target(*static_cast<T*>(pointer));  // other processes may share it
  T old = target.load();
  T next = combine(operation, old, value, expected);
  if (operation == '?') {
    note_swap(address, sizeof(T), to_bits(old) ^ to_bits(next));
  } else if (operation != '=' && (to_bits(old) != to_bits(next) || to_bits(value) != 0)) {
    note_atomic_write(address, sizeof(T));
  }
  while (!target.compare_exchange_strong(old, next))
    next = combine(operation, old, value, expected);
  // An atomic that changes nothing is a poll, as of a lock that another thread holds.
  if (to_bits(old) != to_bits(next)) this_thread->polls = 0;
  return to_bits(old);
}

/// The same choice as in src/ir/math_library.cpp, whose bits tests expect.
template <class T, class... Arguments>
class MathsFunction {
 public:
  using Pointer = T (*)(Arguments...);

  MathsFunction(const char* name, Pointer c_library) : name_(name), c_library_(c_library) {
    static void* const library = dlopen(STAND_IN_SLEEF, RTLD_NOW);
    const std::string word = text(" %s ", name);
    const char* accuracy = word == " hypot " ? "u05" : word == " erfc " ? "u15" : "u10";
    overflows_early_ = std::strstr(" exp expm1 pow log1p sinh cosh asinh acosh ", word.c_str());
    if (!library || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("avx2")) return;
    const std::string symbol =
        text("Sleef_finz_%s%c1_%spurecfma", name, sizeof(T) == 4 ? 'f' : 'd', accuracy);
    sleef_ = reinterpret_cast<Pointer>(dlsym(library, symbol.c_str()));
  }

  T operator()(Arguments... arguments) const {
    const auto library = [&] { return from_library(arguments...); };
    if constexpr (std::is_same_v<T, double>) {
      const sennit::ir::ScalarMath<decltype(library)> math{library};
      const sennit::ir::Elementary functions(math, false);
      const std::array operands{arguments...};
      if (!__builtin_cpu_supports("fma")) return library();
      if (name_ == "exp") return functions.exp(operands.front());
      if (name_ == "log") return functions.log(operands.front());
      if (name_ == "pow") return functions.pow(operands.front(), operands.back());
      if (name_ == "hypot") return functions.hypot(operands.front(), operands.back());
    }
    return library();
  }

 private:
  [[nodiscard]] T from_library(Arguments... arguments) const {
    if (!sleef_) return c_library_(arguments...);
    const T result = sleef_(arguments...);
    return overflows_early_ && std::isinf(result) ? c_library_(arguments...) : result;
  }

  std::string_view name_;
  Pointer c_library_;
  Pointer sleef_ = nullptr;
  bool overflows_early_ = false;
};

}  // namespace
}  // namespace stand_in

using namespace stand_in;

struct Coordinates {
  unsigned x, y, z;
};

STAND_IN_EXPORT Coordinates stand_in_coordinates(int which) {
  const Launch& launch = this_block->grid->launch;
  if (which == 0) {
    const unsigned index = this_thread->index;
    if (index < launch.block.x) return {index, 0, 0};
    const unsigned row = index / launch.block.x;
    return {index % launch.block.x, row % launch.block.y, row / launch.block.y};
  }
  const Dimensions& all = which == 1 ? this_block->index : which == 2 ? launch.block : launch.grid;
  return {all.x, all.y, all.z};
}

STAND_IN_EXPORT char* stand_in_shared_memory() { return bytes_at(this_block->shared->address); }
STAND_IN_EXPORT std::int64_t stand_in_time() { return nanoseconds(); }
STAND_IN_EXPORT void stand_in_sleep(unsigned /*nanoseconds*/) { sleep_thread(); }
STAND_IN_EXPORT void stand_in_sync_threads() { meet_block(__builtin_return_address(0)); }
STAND_IN_EXPORT void stand_in_sync_warp(unsigned mask) { meet_warp(mask, -1, 0); }
STAND_IN_EXPORT void stand_in_fence_block() { this_block->block_fence_time = this_block->tick(); }

STAND_IN_EXPORT void stand_in_fence() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  this_block->fence_time = this_block->block_fence_time = this_block->tick();
}

STAND_IN_EXPORT void stand_in_trap() {
  sticky_error = CUDA_ERROR_LAUNCH_FAILED;
  abandon_thread();
}

STAND_IN_EXPORT void stand_in_wait() {
  if (settings().mutation != Mutation::DropWait) wait_for_primaries();
}

STAND_IN_EXPORT void stand_in_trigger() {
  if (this_block->has_triggered) return;
  const Work& work = this_block->grid->work;
  this_block->grid->note_trigger(*this_block, this_thread->has_waited);
  if (work.has_triggered && !work.programmatic_followers.empty()) give_way();
}

STAND_IN_EXPORT Bits stand_in_shuffle(unsigned mask, Bits value, int mode, int operand, int width) {
  if (width < 1 || width > 32 || (width & (width - 1)) != 0) {
    thread_fault(CUDA_ERROR_LAUNCH_FAILED, "T3", text("a shuffle of width %d", width));
  }
  const int lane = static_cast<int>(this_thread->index % warp_size);
  const int first = lane & -width;
  operand &= 31;
  int source = first + (operand & (width - 1));
  if (mode == '-') source = lane - operand >= first ? lane - operand : lane;
  if (mode == '+') source = lane + operand < first + width ? lane + operand : lane;
  if (mode == '^') source = (lane ^ operand) < first + width ? lane ^ operand : lane;
  return meet_warp(mask, mode == 'm' ? matching_lanes : source, value);
}

STAND_IN_EXPORT Bits stand_in_atomic(void* address, char operation, int type, Bits value,
                                     Bits expected) {
  return with_type(type, [&]<class T>(T) {
    return apply_atomic(address, operation, from_bits<T>(value), from_bits<T>(expected));
  });
}

STAND_IN_EXPORT Bits stand_in_multimem(CUdeviceptr address, bool is_store, int type, Bits value) {
  const Allocation* mapping = allocation_at(address);
  if (!mapping || mapping->kind != Kind::Multicast || !mapping->is_accessible) {
    thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "M4",
                 "multimem needs an accessible multicast address");
  }
  const std::vector<char*> members = multicast_members(*mapping, address);
  if (members.empty()) {
    thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "M3", "a device has bound no memory to this address");
  }
  if (is_store) ++progress;
  return with_type(type, [&]<class T>(T) {
    if (address % sizeof(T) != 0)
      thread_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "T5", "misaligned multimem");
    T sum{};
    for (char* member : members) {
      const std::atomic_ref<T> target(*reinterpret_cast<T*>(member));
      if (is_store) target.store(from_bits<T>(value));
      sum = member == members[0] ? target.load() : combine<T>('+', sum, target.load(), 0);
    }
    return to_bits(sum);
  });
}

STAND_IN_EXPORT void* stand_in_copy(void* to, const void* from, std::size_t bytes) {
  note_copy(address_of(to), address_of(from), bytes);
  return std::memcpy(to, from, bytes);
}

STAND_IN_EXPORT void stand_in_set_condition(CUgraphConditionalHandle handle, unsigned value) {
  const Work& work = this_block->grid->work;
  if (!work.conditions || !work.conditions->contains(handle)) {
    thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "G5",
                 "the condition is not one of the running graph's");
  }
  Condition& condition = work.conditions->at(handle);
  const std::uint64_t thread = std::uint64_t{this_block->actor} << 10 | this_thread->index;
  if (condition.setting_thread != 0 && condition.setting_thread != thread &&
      !this_thread->clock->knows(condition.setter)) {
    thread_fault(CUDA_ERROR_LAUNCH_FAILED, "G5", "two threads set one condition concurrently");
  }
  condition = {handle, value, true, true, work.stamp, thread};
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define STAND_IN_UNARY_OF(T, name, symbol)                      \
  STAND_IN_EXPORT T stand_in_##symbol(T a) {                    \
    static const MathsFunction<T, T> function(#name, ::symbol); \
    return function(a);                                         \
  }
#define STAND_IN_BINARY_OF(T, name, symbol)                        \
  STAND_IN_EXPORT T stand_in_##symbol(T a, T b) {                  \
    static const MathsFunction<T, T, T> function(#name, ::symbol); \
    return function(a, b);                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define UNARY(name) STAND_IN_UNARY_OF(double, name, name) STAND_IN_UNARY_OF(float, name, name##f)
#define IN_DOUBLES(name)                                       \
  STAND_IN_BINARY_OF(double, name, name)                       \
  STAND_IN_EXPORT float stand_in_##name##f(float a, float b) { \
    return static_cast<float>(stand_in_##name(a, b));          \
  }
#define BINARY(name) STAND_IN_BINARY_OF(double, name, name) STAND_IN_BINARY_OF(float, name, name##f)
// clang-format off
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(cbrt)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh)
UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc) UNARY(tgamma)
UNARY(lgamma) BINARY(atan2) IN_DOUBLES(pow) IN_DOUBLES(hypot)
    // clang-format on
