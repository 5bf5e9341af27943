#include "mesh.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace stand_in {
namespace {

constexpr int patience_ms = 60'000;

/// It has no file.
sockaddr_un address_of(const std::string& name, int rank) {
  sockaddr_un address{AF_UNIX, {}};
  (name + '-' + std::to_string(rank)).copy(address.sun_path + 1, sizeof address.sun_path - 2);
  return address;
}

/// A frame each way, after its length.
struct Crossing {
  int peer;
  int socket;
  std::string out;
  std::size_t sent = 0;
  std::string in = std::string(sizeof(std::size_t), '\0');
  std::size_t received = 0;
  bool knows_length = false;

  [[nodiscard]] short wants() const {
    return static_cast<short>((sent < out.size() ? POLLOUT : 0) |
                              (received < in.size() ? POLLIN : 0));
  }

  /// False if the peer has gone.
  bool advance() {
    if (sent < out.size()) {
      const ssize_t count =
          send(socket, &out[sent], out.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0 && errno != EAGAIN) return false;
      sent += std::max<ssize_t>(count, 0);
    }
    while (received < in.size()) {
      const ssize_t count = recv(socket, &in[received], in.size() - received, MSG_DONTWAIT);
      if (count <= 0) return count < 0 && errno == EAGAIN;
      received += count;
      if (received < in.size() || knows_length) continue;
      std::size_t length = 0;
      std::memcpy(&length, in.data(), sizeof length);
      in.assign(length, '\0');
      received = 0;
      knows_length = true;
    }
    return true;
  }
};

}  // namespace

Mesh::~Mesh() {
  for (const int socket : sockets_) {
    if (socket >= 0) close(socket);
  }
}

bool Mesh::connect(const std::string& name, int rank, int ranks) {
  rank_ = rank;
  sockets_.assign(ranks, -1);
  const auto open = [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); };
  const int listener = sockets_[rank] = open();
  const sockaddr_un own = address_of(name, rank);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      listen(listener, ranks) != 0)
    return false;
  for (int peer = 0; peer < rank; ++peer) {
    const sockaddr_un theirs = address_of(name, peer);
    sockets_[peer] = open();
    for (int waited = 0;
         ::connect(sockets_[peer], reinterpret_cast<const sockaddr*>(&theirs), sizeof theirs) != 0;
         usleep(1000)) {
      if (++waited > patience_ms) return false;
    }
    if (write(sockets_[peer], &rank, sizeof rank) != sizeof rank) return false;
  }
  for (int left = ranks - 1 - rank; left > 0; --left) {
    pollfd knock{listener, POLLIN, 0};
    if (poll(&knock, 1, patience_ms) != 1) return false;
    const int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    int peer = 0;
    if (read(socket, &peer, sizeof peer) != sizeof peer) return false;
    sockets_.at(peer) = socket;
  }
  return true;
}

std::optional<Mesh::Frames> Mesh::swap(const Frames& frames, const std::atomic<bool>& stop) const {
  Frames came;
  std::vector<Crossing> crossings;
  for (const auto& [peer, frame] : frames) {
    const std::size_t length = frame.size();
    if (peer == rank_) {
      came[peer] = frame;
    } else {
      crossings.push_back(
          {peer, sockets_[peer],
           std::string(reinterpret_cast<const char*>(&length), sizeof length) + frame});
    }
  }
  for (std::vector<pollfd> wanted;; wanted.clear()) {
    for (Crossing& crossing : crossings) {
      if (stop || !crossing.advance()) return {};
      if (crossing.wants() != 0) wanted.push_back({crossing.socket, crossing.wants(), 0});
    }
    if (wanted.empty()) break;
    poll(wanted.data(), wanted.size(), 5);
  }
  for (Crossing& crossing : crossings) came[crossing.peer] = std::move(crossing.in);
  return came;
}

}  // namespace stand_in
