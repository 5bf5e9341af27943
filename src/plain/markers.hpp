// The names by which the pass speaks to the lifter, in a body's bitcode.
#pragma once

namespace sennit::plain::markers {

inline constexpr const char* body = "sennit.body";
/// A call that stands for what cannot be translated. Its attribute "reason" says what that is.
inline constexpr const char* unsupported = "sennit.unsupported";
/// On a loop that Kokkos may reduce in any order.
inline constexpr const char* nested_reduction = "sennit.nested_reduction";
/// The address of an element of one of Sennit's own Views: see detail/plain_access.hpp.
inline constexpr const char* element = "sennit_element";

}  // namespace sennit::plain::markers
