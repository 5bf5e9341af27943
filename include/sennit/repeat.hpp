// Control flow between loops.
#pragma once

#include <cstdint>

#include <type_traits>
#include <utility>

#include "sennit/detail/record.hpp"
#include "sennit/scalar.hpp"

namespace sennit {

/// Calls `body` `count` times. Passes that record the same work are rolled up into one repetition.
template <class Body>
void repeat(detail::Bound count, Body&& body, detail::Location where = detail::Location()) {
  detail::record_repeat(count.value, [&] { body(); }, where);
}

/// Calls `body` once, and runs what it recorded `count` times. As in a capture, every pass has the
/// host values that this one call saw.
template <class Body>
void repeat_captured(detail::Bound count, Body&& body,
                     detail::Location where = detail::Location()) {
  detail::record_repeat_captured(count.value, [&] { body(); }, where);
}

/// Calls `calls`. Each loop, `repeat_while` and `run_if` in it calls its body exactly once, and
/// does not check that for changes to host state. It is for code that generates bodies as it goes.
template <class Calls>
void trace_once(Calls&& calls) {
  detail::run_tracing_once([&] { calls(); });
}

/// Records `body`, to run while `running` is true. Returns the number of passes made. Here and
/// below, it is an error for a body to change host state.
template <class Body>
Scalar<std::int64_t> repeat_while(const Variable<bool>& running, Body&& body,
                                  detail::Location where = detail::Location()) {
  return {detail::Adopt{},
          detail::record_repeat_while(detail::Inside::of(running), nullptr,
                                      {[&] { body(); }, detail::host_code_of(body)}, where)};
}

/// The same, for at most `limit` passes.
template <class Body>
  requires std::is_invocable_v<Body&>
Scalar<std::int64_t> repeat_while(const Variable<bool>& running, Body&& body, detail::Bound limit,
                                  detail::Location where = detail::Location()) {
  return {detail::Adopt{},
          detail::record_repeat_while(detail::Inside::of(running), &limit,
                                      {[&] { body(); }, detail::host_code_of(body)}, where)};
}

template <class Body>
  requires std::is_invocable_v<Body&>
Scalar<std::int64_t> repeat_while(const Variable<bool>& running, detail::Bound limit, Body&& body,
                                  detail::Location where = detail::Location()) {
  return repeat_while(running, body, limit, where);
}

/// Records `body`, to run if `flag`, a Scalar<bool> or Variable<bool>, is true at that point.
template <detail::Stored Flag, class Body>
void run_if(const Flag& flag, Body&& body, detail::Location where = detail::Location()) {
  static_assert(std::is_same_v<detail::ValueOf<Flag>, bool>,
                "run_if tests a bool: write flag != 0");
  detail::record_run_if(detail::Inside::of(flag), {[&] { body(); }, detail::host_code_of(body)},
                        where);
}

/// The same, with `otherwise` to run if it is false.
template <detail::Stored Flag, class Body, class Otherwise>
  requires std::is_invocable_v<Otherwise&>
void run_if(const Flag& flag, Body&& body, Otherwise&& otherwise,
            detail::Location where = detail::Location()) {
  static_assert(std::is_same_v<detail::ValueOf<Flag>, bool>,
                "run_if tests a bool: write flag != 0");
  detail::record_switch("run_if", detail::Inside::of(flag),
                        {{1, {[&] { body(); }, detail::host_code_of(body)}},
                         {0, {[&] { otherwise(); }, detail::host_code_of(otherwise)}}},
                        where);
}

/// Records each of `cases`, to run the one that `choice`, an integer Scalar or Variable, counts to
/// from 0. If there is no such case, none runs.
template <detail::Stored Choice, class... Cases>
void run_switch(const Choice& choice, Cases&&... cases) {
  static_assert(std::is_integral_v<detail::ValueOf<Choice>>, "run_switch chooses by an integer");
  std::int64_t next = 0;
  detail::record_switch("run_switch", detail::Inside::of(choice),
                        {{next++, {[&] { cases(); }, detail::host_code_of(cases)}}...},
                        detail::Location(nullptr, 0));
}

}  // namespace sennit
