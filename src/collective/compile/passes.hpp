// From a program's statements to a plan. compile.cpp lists the order.
#pragma once

#include <vector>

#include "collective/compile/program_state.hpp"

namespace sennit::collective {

/// By statement: the earlier ones that it must follow, latest first.
using Dag = std::vector<std::vector<int>>;

/// Read after write, write after read and write after write, on any rank's chunks.
Dag find_dependences(const Ir& plan, const std::vector<Statement>& statements);

/// Statements that depend on each other, however remotely, share one block on each rank. Others
/// get blocks of their own, up to a limit. Those that name their block stay there.
void place_blocks(const Dag& dag, int ranks, int max_blocks, std::vector<Statement>& statements);

/// Fills the blocks, with what keeps each dependence, and keeps a rank's peers out of its memory
/// before it starts and after it returns.
void synchronise(const Dag& dag, const std::vector<Statement>& statements, Ir& plan);

void replicate(Ir& plan, int instances, Replication replication);

/// Drops each signal and wait that tells the waiter nothing new. The plan must be right.
void remove_redundant_sync(Ir& plan);

enum class Sums : std::uint8_t { KeepOrder, MayRegroupPackets };

/// Joins ops into the instructions that do the work of several. It drops the nops.
void fuse(Ir& plan, Sums sums);

}  // namespace sennit::collective
