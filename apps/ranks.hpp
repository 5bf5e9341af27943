// For commands that every rank of a job runs.
#pragma once

#include <exception>
#include <sennit/comm.hpp>

namespace sennit::app {

/// Another rank says why.
struct FailedElsewhere : std::exception {};

/// Collective. If `action` throws on any rank, all throw: the first of those what it caught.
template <class Action>
void together(const Communicator& ranks, const Action& action) {
  std::exception_ptr failure;
  try {
    action();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  const int first =
      all_reduce(ranks, Scalar<int>(failure ? ranks.rank() : ranks.size()), Min<int>{}).get();
  if (first == ranks.rank()) std::rethrow_exception(failure);
  if (first < ranks.size()) throw FailedElsewhere();
}

}  // namespace sennit::app
