#pragma once

#include <span>

#include "runtime/record/stretch.hpp"

namespace sennit::runtime {

/// Gives each rolled-up pass of `stretches` what made it differ from the others, using only
/// ordinary loops, so that no pass or backend needs to know.
///
/// Host numbers that vary go into a table with a row for each pass. A small loop copies the next
/// few rows to a buffer, and that many copies of the pass follow it, each loading from its own row.
/// The copies pipeline with one another, and share their kernels. A callback that varies is chosen
/// by a column of the table. A carried value moves on by a `rotate` before each pass.
void add_pass_tables(Recording& recording, std::span<const Stretch> stretches,
                     Variations variations);

}  // namespace sennit::runtime
