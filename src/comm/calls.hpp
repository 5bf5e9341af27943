#pragma once

#include "comm/communicator_state.hpp"
#include "sennit/detail/transfer.hpp"

namespace sennit::comm {

/// `tag` may be one of Sennit's own.
void submit_message(const detail::CommunicatorRef& group, const Source& source,
                    const detail::MessageCall& call);

}  // namespace sennit::comm
