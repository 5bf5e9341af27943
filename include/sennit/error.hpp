#pragma once

#include <stdexcept>

#include "sennit/detail/export.hpp"

namespace sennit {

/// What every mistake and failure throws. The library stays usable afterwards.
class SENNIT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sennit
