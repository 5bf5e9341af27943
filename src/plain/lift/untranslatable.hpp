#pragma once

#include "support/error.hpp"

namespace sennit::plain {

/// Why a loop is left as the compiler made it. The message finishes "It runs natively, since".
class Untranslatable : public Error {
 public:
  using Error::Error;
};

[[noreturn]] inline void refuse(const std::string& reason) { throw Untranslatable(reason); }

}  // namespace sennit::plain
