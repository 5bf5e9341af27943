// A verified plan gives the same values in every order, so it is in effect a list of sums. This is
// one rank's part of that list, for one thread to run: in rounds, within which no two ranks
// conflict. The plan's own signals are left behind, and with them any hazard that they had.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sennit/collective/program.hpp"

namespace sennit::collective {

/// Each share of a buffer is cut into equal cells, of which the last few may be short or empty.
struct Extent {
  int first = 0;  // where in a share these values belong, which says how many there are
  int cells = 0;
};

struct Operand {
  int rank = 0;
  Buffer buffer = Buffer::Input;
  int share = 0;
  int cell = 0;
  int contact = -1;  // among its round's, if it is another rank's
  /// It is read, and nothing has yet written it. So a plan that is in place can run out of place.
  bool is_original = false;
};

/// Every target becomes the sum of the sources, from the left.
struct Sum {
  std::vector<Operand> sources;
  std::vector<Operand> targets;
  Extent extent;
};

struct Span {
  Operand at;
  Extent extent;
};

/// Each list is in the order of the sums.
struct Contact {
  int peer = 0;
  std::vector<Span> offered;    // of ours, which it reads
  std::vector<Span> delivered;  // of ours, which it writes
  std::vector<Span> read;       // of its
  std::vector<Span> written;
  bool edits_ours = false;  // it writes just what it reads
  bool edits_its = false;
};

struct Round {
  std::vector<Sum> sums;
  std::vector<Contact> contacts;
};

/// But for `rounds`, the same on every rank.
struct Rounds {
  std::string name;
  std::uint64_t digest = 0;
  int cells = 1;  // in a share
  int scratch_cells = 0;
  int most_cells_in_message = 1;
  bool in_place = false;
  bool writes_input = false;
  bool needs_even_cells = false;  // it keeps values in other cells than their own
  unsigned remote_buffers = 0;    // a bit for each that ranks reach on each other
  std::vector<Round> rounds;

  [[nodiscard]] bool reaches(Buffer buffer) const {
    return (remote_buffers >> static_cast<int>(buffer) & 1) != 0;
  }
};

/// Throws if the plan is wrong.
Rounds rounds_of(const Plan& plan, int rank);

}  // namespace sennit::collective
