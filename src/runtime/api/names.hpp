// What the definitions of the public calls use of the runtime. They lie outside its namespace.
#pragma once

#include "runtime/record/body_scope.hpp"
#include "runtime/record/recorder.hpp"
#include "runtime/record/view_bytes.hpp"

namespace sennit {

using graph::Role;
using runtime::BodyScope;
using runtime::CallQueue;
using runtime::Recorder;
using runtime::Recording;
using runtime::require_value;
using runtime::Touch;
using runtime::ViewBytes;
using trace::operand_of;

}  // namespace sennit
