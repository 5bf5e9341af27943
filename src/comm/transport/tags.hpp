// How Sennit shares out its tags. Channels maps them to MPI's, of which there may be fewer.
#pragma once

namespace sennit::comm::tags {

inline constexpr int users = 1 << 15;  // how many
inline constexpr int first_of_halo = users;
inline constexpr int verdict = first_of_halo + 64;
inline constexpr int uneven = verdict + 1;
inline constexpr int notice = uneven + 1;
inline constexpr int offer = notice + 1;
inline constexpr int probe = offer + 1;
/// Added to a message's tag, for what follows its head.
inline constexpr int body = 1 << 16;
/// The rest are for collectives. A fingerprint picks one.
inline constexpr int first_of_collectives = body + uneven + 1;
/// How many there are, with the fewest and the most of MPI's.
inline constexpr int fewest = 1 << 17;
inline constexpr int most = 1 << 20;

constexpr bool is_halo(int tag) { return tag >= first_of_halo && tag < verdict; }

}  // namespace sennit::comm::tags
