#pragma once

#include "sennit/detail/dual.hpp"
#include "sennit/detail/operands.hpp"
#include "sennit/val.hpp"

namespace sennit {

/// An immutable value that pending work or a graph computes. Arithmetic on it stays in the graph.
template <class T>
class Scalar {
  static_assert(detail::Element<T>, "a Scalar holds bool, an integer or a floating type");

 public:
  using value_type = T;

  Scalar() = default;
  /// A host number, a Scalar of another type, or a snapshot of a Variable.
  template <detail::Untraced X>
  Scalar(const X& value)
      : inside_(detail::record_apply(detail::Op::Cast, detail::type_of<T>(),
                                     {detail::operand(value)})) {}
  Scalar(detail::Adopt, const detail::Handle& handle) : inside_(handle) {}
  Scalar(const Scalar& other) noexcept : inside_(other.inside_) {
    detail::note_held(inside_, false);
  }
  Scalar& operator=(const Scalar&) = default;
  ~Scalar() = default;

  /// The value, on the host. Runs pending work.
  T get(detail::Location where = detail::Location()) const {
    return *static_cast<const T*>(inside_.look(false, where));
  }

  /// The value, in a loop body.
  [[gnu::always_inline]] detail::Dual<T> operator()() const {
    if (detail::in_plain_body()) return detail::Dual<T>(*detail::plain_element<const T>(inside_));
    return {detail::Adopt{}, Val<T>(*this)};
  }

  template <class U>
    requires std::is_arithmetic_v<U>
  operator U() const {
    static_assert(detail::never<U>,
                  "a Scalar is not a host value: read it with get(), or stay in the graph with "
                  "run_if(flag, lambda) or select(flag, a, b)");
    return U{};
  }

 private:
  friend detail::Inside;
  detail::Handle inside_;
};

/// A handle to one mutable value: how a graph's inputs change between launches.
template <class T>
class Variable {
  static_assert(detail::Element<T>, "a Variable holds bool, an integer or a floating type");

 public:
  using value_type = T;

  template <detail::Untraced X = T>
  explicit Variable(const detail::Label& label, const X& initial = X{})
      : inside_(detail::record_variable(label, detail::type_of<T>(), detail::operand(initial))) {}
  Variable(const Variable& other) noexcept : inside_(other.inside_) {
    detail::note_held(inside_, true);
  }
  ~Variable() = default;

  /// It could mean either storing or renaming: write `set`.
  Variable& operator=(const Variable&) = delete;
  template <detail::AnyOperand X>
    requires(!std::is_same_v<X, Variable>)
  Variable& operator=(const X& /*value*/) {
    static_assert(detail::never<X>, "a Variable has no `=`: write variable.set(value)");
    return *this;
  }

  template <detail::Untraced X>
  void set(const X& value) const {
    detail::record_set(inside_, detail::operand(value));
  }

  /// The value, on the host. Runs pending work.
  T get(detail::Location where = detail::Location()) const {
    return *static_cast<const T*>(inside_.look(false, where));
  }

  /// The value, in a loop body. One iteration may store to it.
  [[gnu::always_inline]] detail::Dual<T>& operator()() const {
    return detail::dual_element<T>(inside_);
  }

 private:
  friend detail::Inside;
  detail::Handle inside_;
};

}  // namespace sennit
