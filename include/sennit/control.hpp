// Control flow that depends on data, inside a loop body.
#pragma once

#include <type_traits>

#include "sennit/operators.hpp"
#include "sennit/val.hpp"

namespace sennit {
namespace detail {

/// A range whose body runs once on the host, between the two ends of a traced loop.
class SerialRange {
 public:
  struct End {};

  class Iterator {
   public:
    explicit Iterator(SerialRange* range) : range_(range) {}
    Index operator*() const {
      const Index counter(Adopt{}, range_->counter_);
      return +counter;  // a copy, so that the body cannot change the count
    }
    void operator++() { range_->advance(); }
    bool operator!=(End /*end*/) const { return range_->open_; }

   private:
    SerialRange* range_;
  };

  template <class Lo, class Hi>
  SerialRange(const Lo& lo, const Hi& hi) : lo_(lo), hi_(hi) {}
  SerialRange(const SerialRange&) = delete;
  SerialRange& operator=(const SerialRange&) = delete;
  ~SerialRange() {
    if (open_) trace_serial_abandon();
  }

  Iterator begin() {
    if (open_) trace_serial_abandon();
    counter_ = trace_serial_begin(operand(lo_), operand(hi_));
    open_ = true;
    advance();
    return Iterator(this);
  }
  static End end() { return {}; }

 private:
  void advance() {
    open_ = trace_serial_next();
    if (!open_) trace_serial_end();
  }

  Index lo_;
  Index hi_;
  Ref counter_{};
  bool open_ = false;
};

template <class... F>
constexpr void require_lambdas() {
  static_assert((std::is_invocable_v<F&> && ...),
                "branches, guarded operands and both parts of while_ are lambdas: [&] { ... }");
}

}  // namespace detail

/// `for (Index k : serial(lo, hi))` is a loop at run time. Its bounds are read once.
template <detail::IntegerOperand Lo, detail::IntegerOperand Hi>
detail::SerialRange serial(const Lo& lo, const Hi& hi) {
  return {lo, hi};
}

template <detail::AnyOperand C, class Then>
void if_(const C& condition, Then&& then) {
  detail::require_lambdas<Then>();
  detail::trace_if(detail::operand(condition), [&] { then(); }, nullptr);
}

template <detail::AnyOperand C, class Then, class Otherwise>
void if_(const C& condition, Then&& then, Otherwise&& otherwise) {
  detail::require_lambdas<Then, Otherwise>();
  const auto call = [&] { otherwise(); };
  const detail::FunctionRef<void()> second(call);
  detail::trace_if(detail::operand(condition), [&] { then(); }, &second);
}

template <class Condition, class Body>
void while_(Condition&& condition, Body&& body) {
  detail::require_lambdas<Condition, Body>();
  detail::trace_while([&] { return detail::operand(Val<bool>(condition())); }, [&] { body(); });
}

/// Leaves the innermost `serial` or `while_`.
template <detail::AnyOperand C>
void break_if(const C& condition) {
  detail::trace_exit(detail::Exit::Break, detail::operand(condition));
}

/// Starts the next pass of the innermost `serial` or `while_`.
template <detail::AnyOperand C>
void continue_if(const C& condition) {
  detail::trace_exit(detail::Exit::Continue, detail::operand(condition));
}

/// Ends this iteration of the parallel loop.
template <detail::AnyOperand C>
void return_if(const C& condition) {
  detail::trace_exit(detail::Exit::Return, detail::operand(condition));
}

/// `first && second()`.
template <detail::AnyOperand C, class Second>
Val<bool> and_then(const C& first, Second&& second) {
  detail::require_lambdas<Second>();
  Val<bool> result = first;
  if_(result, [&] { result = second(); });
  return result;
}

/// `first || second()`.
template <detail::AnyOperand C, class Second>
Val<bool> or_else(const C& first, Second&& second) {
  detail::require_lambdas<Second>();
  Val<bool> result = first;
  if_(!result, [&] { result = second(); });
  return result;
}

}  // namespace sennit
