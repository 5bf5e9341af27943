#include "comm/checks/probes.hpp"

#include <cstring>

#include "comm/transport/tags.hpp"

namespace sennit::comm {

void Probes::send(const Probe& probe) {
  std::string contents(reinterpret_cast<const char*>(&probe.fields), sizeof probe.fields);
  contents += probe.call + '\0' + probe.path;
  wiring_.channels.send_note(contents, probe.fields.need.peer, tags::probe, wiring_.outbox);
}

void Probes::listen() {
  while (const auto note = wiring_.channels.take_note(tags::probe)) {
    Probe probe;
    std::memcpy(static_cast<void*>(&probe.fields), note->contents.data(), sizeof probe.fields);
    const std::string texts = note->contents.substr(sizeof probe.fields);
    const std::size_t end_of_call = texts.find('\0');
    probe.call = texts.substr(0, end_of_call);
    probe.path = texts.substr(end_of_call + 1);
    std::vector<Probe>& from_peer = held[note->source];
    if (!from_peer.empty() && from_peer[0].fields.sender != probe.fields.sender) from_peer.clear();
    from_peer.push_back(std::move(probe));
  }
}

}  // namespace sennit::comm
