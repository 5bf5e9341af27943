#include "comm/checks/launch_check.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace sennit::comm {
namespace {

constexpr std::uint64_t fingerprint_of_checks = 1;

const Source& launch_source() {
  static const auto* const source = new Source{.call = "launch"};
  return *source;
}

std::int64_t longest_of(const std::vector<std::int64_t>& lengths) {
  return std::abs(
      std::ranges::max(lengths, {}, [](std::int64_t length) { return std::abs(length); }));
}

}  // namespace

/// On a rank's board. Two take turns: no rank can end a launch before all have begun it.
struct alignas(Wiring::board_bytes / 2) LaunchCheck::Posted {
  std::atomic<std::int64_t> number;
  Words words;
};

LaunchCheck::Posted& LaunchCheck::posted_by(int rank) const {
  return reinterpret_cast<Posted*>(group_->wiring.board_of(rank))[group_->checks_begun % 2];
}

void LaunchCheck::propose(bool may_merge, bool awaits) {
  CommunicatorState& group = *group_;
  const Lock lock = group.is_quick() ? Lock() : group.enter(launch_source());
  if (group.check)
    fail(launch_source(), "another thread is launching a graph on the same communicator");
  const Wiring& wiring = group.wiring;
  if (number_ == 0 || awaits != awaits_ || may_merge != may_merge_) {
    own_ = {listing_.collectives_digest, listing_.balance,
            listing_.ways_digest + (may_merge ? listing_.merges_digest : 1), awaits ? 1U : 0U};
    awaits_ = awaits;
    may_merge_ = may_merge;
  }
  number_ = ++group.collectives_begun;
  ++group.checks_begun;
  if (!difference_.empty()) difference_.clear();
  next_to_hear_ = 0;
  if (!wiring.is_one_node()) {
    std::memcpy(exchanged_.at_least(sizeof own_), own_.data(), sizeof own_);
    request_ = wiring.transport->all_reduce(wiring.checks, exchanged_.data(),
                                            static_cast<int>(own_.size()),
                                            {detail::Combine::Sum, detail::Type::U64});
  } else if (wiring.size > 1) {
    Posted& posted = posted_by(wiring.rank);
    posted.words = own_;
    posted.number.store(number_, std::memory_order_release);
  }
  stage_ = Stage::Summing;
  group.check = this;
  group.launcher.store(std::this_thread::get_id(), std::memory_order_relaxed);
  group.launch_digest = listing_.collectives_digest;
  group.has_met_in_launch = false;
}

bool LaunchCheck::has_gathered() {
  if (request_ && !group_->wiring.transport->test(*request_)) return false;
  request_.reset();
  return true;
}

bool LaunchCheck::has_sums() {
  const Wiring& wiring = group_->wiring;
  if (!wiring.is_one_node()) {
    if (!has_gathered()) return false;
    std::memcpy(sums_.data(), exchanged_.data(), sizeof sums_);
    return true;
  }
  if (next_to_hear_ == 0) sums_ = own_;
  for (; next_to_hear_ < wiring.size; ++next_to_hear_) {
    if (next_to_hear_ == wiring.rank) continue;
    const Posted& posted = posted_by(next_to_hear_);
    if (posted.number.load(std::memory_order_acquire) != number_) return false;
    std::ranges::transform(sums_, posted.words, sums_.begin(), std::plus());
  }
  return true;
}

void LaunchCheck::gather(const void* own, std::int64_t bytes_each) {
  const Wiring& wiring = group_->wiring;
  std::memcpy(exchanged_.at_least(wiring.size * bytes_each) + wiring.rank * bytes_each, own,
              bytes_each);
  if (wiring.size > 1)
    request_ = wiring.transport->all_gather(wiring.checks, exchanged_.data(),
                                            static_cast<int>(bytes_each));
}

void LaunchCheck::judge_sums() {
  const auto ranks = static_cast<std::uint64_t>(group_->wiring.size);
  merges_ = sums_[2] == ranks * own_[2];
  // If all have started, their messages are left to be checked as they meet.
  const bool is_plainly_right = sums_[0] == ranks * own_[0] && (sums_[1] == 0 || sums_[3] == 0);
  if (is_plainly_right ||
      std::ranges::count(group_->sums_found_harmless, std::array{sums_[0], sums_[1]}) > 0) {
    stage_ = Stage::Judged;
    return;
  }
  const std::int64_t length = std::ssize(listing_.text) * (awaits_ ? 1 : -1);
  gather(&length, sizeof length);
  stage_ = Stage::Measuring;
}

void LaunchCheck::judge_listings() {
  constexpr std::size_t most_remembered = 256;
  std::vector<std::string> texts;
  texts.reserve(lengths_.size());
  for (const char* text = reinterpret_cast<const char*>(exchanged_.data());
       const std::int64_t length : lengths_)
    texts.emplace_back(std::exchange(text, text + longest_of(lengths_)), std::abs(length));
  stage_ = Stage::Judged;
  const auto difference = Listing::first_difference(texts);
  auto& harmless = group_->sums_found_harmless;
  if (!difference) {
    if (harmless.size() == most_remembered) harmless.clear();
    harmless.push_back({sums_[0], sums_[1]});
    return;
  }
  difference_ = "the ranks' graphs differ: " + *difference;
  // One that has not waited may have sent something.
  if (std::ranges::min(lengths_) < 0) group_->fail_all(difference_);
}

void LaunchCheck::advance() {
  if (stage_ == Stage::Summing && has_sums()) judge_sums();
  if (stage_ == Stage::Measuring && has_gathered()) {
    const auto* lengths = reinterpret_cast<const std::int64_t*>(exchanged_.data());
    lengths_.assign(lengths, lengths + group_->wiring.size);
    std::string padded = listing_.text;
    padded.resize(longest_of(lengths_));
    gather(padded.data(), std::ssize(padded));
    stage_ = Stage::Gathering;
  }
  if (stage_ == Stage::Gathering && has_gathered()) judge_listings();
}

Unfinished LaunchCheck::unfinished() const {
  return {number_, fingerprint_of_checks, "the launch of a graph that holds collectives"};
}

void LaunchCheck::await(Lock& lock) {
  const auto is_over = [&] { return has_verdict(); };
  const auto describe = [&] {
    const bool knows_whom = group_->wiring.is_one_node() && stage_ == Stage::Summing;
    return unfinished().text + (knows_whom ? fmt::format(", for rank {}", next_to_hear_) : "");
  };
  group_->wait(lock, launch_source(), {is_over, describe, number_});
  if (!difference_.empty()) fail(launch_source(), "{}", difference_);
}

void LaunchCheck::await() {
  // A collective that has ended shows that the digests are equal, and that nobody awaits more.
  if (group_->has_met_in_launch && group_->is_quick()) return;
  Lock lock = group_->enter(launch_source());
  await(lock);
}

bool LaunchCheck::finds_schedules_alike(Lock& lock) {
  await(lock);
  return merges_;
}

void LaunchCheck::close() noexcept {
  if (request_) exchanged_.leak();  // the group has failed
  request_.reset();
  if (group_->check != this) return;
  group_->launcher.store({}, std::memory_order_relaxed);
  group_->check = nullptr;
  group_->launch_digest = 0;
}

}  // namespace sennit::comm
