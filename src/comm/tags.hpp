// How Sennit shares out MPI's tags, on its own copy of a communicator.
#pragma once

namespace sennit::comm::tags {

inline constexpr int users = 1 << 15;  // how many
inline constexpr int first_of_halo = users;
inline constexpr int uneven = first_of_halo + 64;
inline constexpr int notice = uneven + 1;
inline constexpr int offer = notice + 1;
/// Added to a message's tag, for what follows its head.
inline constexpr int body = 1 << 16;
/// And so many from there on. A fingerprint picks one.
inline constexpr int first_of_collectives = 1 << 19;
inline constexpr int count = 2 * first_of_collectives;

}  // namespace sennit::comm::tags
