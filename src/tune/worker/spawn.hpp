#pragma once

#include <sys/types.h>

namespace sennit::tune {

/// Starts the executable that is installed beside this library, as the leader of a new session. It
/// gets this process's CPUs and settings, but no terminal, and nothing of a launcher's.
pid_t spawn_worker(int socket, int snapshot);

}  // namespace sennit::tune
