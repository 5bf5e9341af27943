#pragma once

#include "comm/group.hpp"
#include "sennit/detail/transfer.hpp"

namespace sennit::comm {

/// `tag` may be one of Sennit's own.
void submit_message(const detail::GroupRef& group, const Source& source,
                    const detail::MessageCall& call);

}  // namespace sennit::comm
