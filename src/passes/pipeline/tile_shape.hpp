// How deep a pipeline may grow, and how it is cut, given the caches and the threads.
#pragma once

#include <span>
#include <string>

#include "passes/pipeline/chain.hpp"

namespace sennit::passes {

/// Empty if it pays.
std::string why_not_worth_pipelining(std::span<const Chain::Link> links, const Config& config);

Wavefront choose_tiles(std::span<const Chain::Link> links, const Config& config);

}  // namespace sennit::passes
