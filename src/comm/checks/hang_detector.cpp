// No rank can end a collective before all have begun it. So while a rank waits for a message that
// has not been sent, all that its notice says of it stays true, however old that is.
#include "comm/checks/hang_detector.hpp"

#include <fmt/format.h>

#include <sstream>

#include "comm/transport/tags.hpp"

namespace sennit::comm {
namespace {

std::int64_t count_of(const Mailbox::Counts& counts, int tag) {
  const auto found = counts.find(tag);
  return found == counts.end() ? 0 : found->second;
}

}  // namespace

void HangDetector::tell(int peer, const Notice& notice) {
  std::string text = fmt::format("{} {} {} {}", static_cast<int>(notice.kind), notice.number,
                                 notice.fingerprint, notice.tag);
  for (const Mailbox::Counts* counts : {&notice.sent, &notice.loops_ended}) {
    text += fmt::format(" {}", counts->size());
    for (const auto& [tag, count] : *counts) text += fmt::format(" {} {}", tag, count);
  }
  text += " " + notice.text;
  wiring_.channels.send_note(text, peer, tags::notice, wiring_.outbox);
}

std::optional<std::string> HangDetector::listen() {
  while (const auto arrival = wiring_.channels.take_note(tags::notice)) {
    const std::string& text = arrival->contents;
    std::istringstream fields(text);
    Notice notice;
    int kind = 0;
    fields >> kind >> notice.number >> notice.fingerprint >> notice.tag;
    for (Mailbox::Counts* counts : {&notice.sent, &notice.loops_ended}) {
      std::size_t size = 0;
      fields >> size;
      for (int tag = 0; size > 0 && fields >> tag; --size) fields >> (*counts)[tag];
    }
    notice.kind = static_cast<Notice::Kind>(kind);
    notice.text = text.substr(static_cast<std::size_t>(fields.tellg()) + 1);
    if (notice.kind == Notice::Kind::Failure) return notice.text;
    heard_[{arrival->source, notice.kind}] = notice;
  }
  return {};
}

void HangDetector::announce_failure(const std::string& cause) {
  constexpr std::size_t longest = 2000;  // MPI sends so much without waiting for its receiver
  for (int peer = 0; peer < wiring_.size; ++peer) {
    if (peer != wiring_.rank) tell(peer, {.text = cause.substr(0, longest)});
  }
}

void HangDetector::tell_of_loop_end(int peer, Mailbox::Counts loops_ended,
                                    const std::string& text) {
  sent_by_loop_end_[peer] = mailbox_.sent_to(peer);
  tell(peer, {.kind = Notice::Kind::LeftLoop,
              .sent = mailbox_.sent_to(peer),
              .text = text,
              .loops_ended = std::move(loops_ended)});
}

bool HangDetector::has_told_of_loop_end(int peer, int tag, std::int64_t messages) const {
  const auto found = sent_by_loop_end_.find(peer);
  return found != sent_by_loop_end_.end() && count_of(found->second, tag) >= messages;
}

bool HangDetector::is_behind_another_in(std::int64_t collective) const {
  const auto found = heard_.find({wiring_.rank - 1, Notice::Kind::InCollective});
  return found != heard_.end() && found->second.number == collective;
}

HangDetector::LoopEnded HangDetector::last_loop_end(const Line& line) const {
  const auto found = heard_.find({line.peer, Notice::Kind::LeftLoop});
  if (found == heard_.end()) return {};
  const Notice& notice = found->second;
  return {count_of(notice.loops_ended, line.tag), count_of(notice.sent, line.tag), notice.text};
}

std::optional<std::string> HangDetector::judge_loop_end(int peer, const Notice& theirs,
                                                        const Stall& stall) const {
  const Incoming* own = stall.awaited_message;
  const auto last = own && own->peer == peer
                        ? mailbox_.loop_exits.last_in_step({false, peer, own->tag})
                        : std::nullopt;
  if (!last || last->number != own->number - 1 || count_of(theirs.sent, own->tag) != last->number)
    return {};
  return fmt::format(
      "the ranks left a loop on different passes: rank {} is past {}, but rank {} is in {}", peer,
      theirs.text, wiring_.rank, stall.text);
}

std::optional<std::string> HangDetector::judge_collective(int peer, const Notice& theirs,
                                                          const Stall& stall) const {
  if (stall.has_left && theirs.number > stall.collectives_begun)
    return fmt::format("rank {} has ended, and never joined rank {} in {}", wiring_.rank, peer,
                       theirs.text);
  for (const Unfinished& own : stall.unfinished) {
    if (own.number != theirs.number || own.fingerprint == theirs.fingerprint) continue;
    return fmt::format("the ranks' collectives differ: rank {} is in {}, but rank {} is in {}",
                       peer, theirs.text, wiring_.rank, own.text);
  }
  return {};
}

std::optional<std::string> HangDetector::judge_message(int peer, const Notice& theirs,
                                                       const Stall& stall) const {
  if (!stall.has_left || count_of(mailbox_.sent_to(peer), theirs.tag) >= theirs.number) return {};
  return fmt::format("rank {} has ended, and never sent what rank {} waits for in {}", wiring_.rank,
                     peer, theirs.text);
}

std::optional<std::string> HangDetector::examine(const Stall& stall) {
  // If any two ranks differ, some neighbours do.
  if (!stall.unfinished.empty() && std::exchange(told_of_collective_, stall.unfinished[0].number) !=
                                       stall.unfinished[0].number) {
    const auto& [number, fingerprint, text] = stall.unfinished[0];
    tell((wiring_.rank + 1) % wiring_.size, {.kind = Notice::Kind::InCollective,
                                             .number = number,
                                             .fingerprint = fingerprint,
                                             .text = text});
  }
  if (const Incoming* message = stall.awaited_message) {
    const std::tuple which(message->peer, message->tag, message->number);
    if (std::exchange(told_of_message_, which) != which) {
      tell(message->peer, {.kind = Notice::Kind::AwaitingMessage,
                           .number = message->number,
                           .tag = message->tag,
                           .text = stall.text});
    }
  }
  for (const auto& [from, notice] : heard_) {
    auto verdict =
        notice.kind == Notice::Kind::InCollective ? judge_collective(from.first, notice, stall)
        : notice.kind == Notice::Kind::LeftLoop   ? judge_loop_end(from.first, notice, stall)
                                                  : judge_message(from.first, notice, stall);
    if (verdict) return verdict;
  }
  return {};
}

}  // namespace sennit::comm
