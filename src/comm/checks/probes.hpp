// The messages by which ranks look for a cycle of waits: see CycleSearch.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "comm/transport/wiring.hpp"

namespace sennit::comm {

/// What a wait cannot end without, and only a peer's own calls can give.
struct Need {
  enum class Kind : std::uint8_t { Message, Collective, LoopEnd };

  Kind kind = Kind::Message;
  int peer = 0;  // whom it is needed from
  int tag = 0;
  std::int64_t number = 0;  // of the collective, of the message, or of a loop's last message
};

struct Probe {
  struct Fields {
    std::uint64_t origin = 0;  // the key of the wait that it set out from
    std::uint64_t sender = 0;  // the key of the wait that passed it on last
    Need need;                 // of that wait
    int rank_in_world = 0;     // of that wait
    int hops = 0;
  };

  Fields fields;
  std::string call;  // of that wait
  std::string path;  // who waits for whom, up to there
};

/// A communicator's.
class Probes {
 public:
  explicit Probes(Wiring& wiring) : wiring_(wiring) {}

  void send(const Probe& probe);
  void listen();

  /// By peer. They are all from its latest wait, since its earlier ones have ended.
  std::map<int, std::vector<Probe>> held;

 private:
  Wiring& wiring_;
};

}  // namespace sennit::comm
