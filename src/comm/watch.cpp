// No rank can end a collective before all have begun it. So while a rank waits for a message that
// has not been sent, all that its notice says of it stays true, however old that is.
#include "comm/watch.hpp"

#include <fmt/format.h>

#include <cstring>
#include <sstream>

#include "comm/backoff.hpp"
#include "comm/tags.hpp"

namespace sennit::comm {
namespace {

std::int64_t count_of(const Post::Counts& counts, int tag) {
  const auto found = counts.find(tag);
  return found == counts.end() ? 0 : found->second;
}

}  // namespace

void Watch::tell(int peer, const Notice& notice) {
  std::string text = fmt::format("{} {} {} {} {}", static_cast<int>(notice.kind), notice.number,
                                 notice.fingerprint, notice.tag, notice.collectives_begun);
  for (const Post::Counts* counts : {&notice.sent, &notice.loops_ended}) {
    text += fmt::format(" {}", counts->size());
    for (const auto& [tag, count] : *counts) text += fmt::format(" {} {}", tag, count);
  }
  text += " " + notice.text;
  Bytes bytes(std::ssize(text));
  std::memcpy(bytes.data(), text.data(), text.size());
  const Driver::Request request = wiring_.driver->send(
      wiring_.data, bytes.data(), static_cast<int>(text.size()), peer, tags::notice);
  wiring_.outbox.add(request, std::move(bytes));
}

std::optional<std::string> Watch::listen() {
  while (const auto arrival =
             wiring_.driver ? wiring_.driver->probe(wiring_.data, tags::notice) : std::nullopt) {
    std::string text(arrival->bytes, ' ');
    const Driver::Request request = wiring_.driver->receive(
        wiring_.data, text.data(), arrival->bytes, arrival->source, tags::notice);
    for (Backoff backoff; !wiring_.driver->test(request);) backoff.pause(true);
    std::istringstream fields(text);
    Notice notice;
    int kind = 0;
    fields >> kind >> notice.number >> notice.fingerprint >> notice.tag >> notice.collectives_begun;
    for (Post::Counts* counts : {&notice.sent, &notice.loops_ended}) {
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

void Watch::announce_failure(const std::string& cause) {
  constexpr std::size_t longest = 2000;  // MPI sends so much without waiting for its receiver
  for (int peer = 0; peer < wiring_.size; ++peer) {
    if (peer != wiring_.rank) tell(peer, {.text = cause.substr(0, longest)});
  }
}

void Watch::tell_of_loop_end(int peer, Post::Counts loops_ended, const std::string& text) {
  tell(peer, {.kind = Notice::Kind::LeftLoop,
              .sent = post_.sent_to(peer),
              .text = text,
              .loops_ended = std::move(loops_ended)});
}

Watch::LoopEnded Watch::last_loop_end(const Line& line) const {
  const auto found = heard_.find({line.peer, Notice::Kind::LeftLoop});
  if (found == heard_.end()) return {};
  const Notice& notice = found->second;
  return {count_of(notice.loops_ended, line.tag), count_of(notice.sent, line.tag), notice.text};
}

std::optional<std::string> Watch::judge_loop_end(int peer, const Notice& theirs,
                                                 const Stall& stall) const {
  const Incoming* own = stall.awaited_message;
  const auto last =
      own && own->peer == peer ? post_.laps.last_in_step({false, peer, own->tag}) : std::nullopt;
  if (!last || last->number != own->number - 1 || count_of(theirs.sent, own->tag) != last->number)
    return {};
  return fmt::format(
      "the ranks left a loop on different passes: rank {} is past {}, but rank {} is in {}", peer,
      theirs.text, wiring_.rank, stall.text);
}

std::optional<std::string> Watch::judge_collective(int peer, const Notice& theirs,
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

std::optional<std::string> Watch::judge_message(int peer, const Notice& theirs,
                                                const Stall& stall) const {
  if (count_of(post_.sent_to(peer), theirs.tag) >= theirs.number) return {};
  if (stall.has_left)
    return fmt::format("rank {} has ended, and never sent what rank {} waits for in {}",
                       wiring_.rank, peer, theirs.text);
  const Incoming* own = stall.awaited_message;
  const bool waits_for_it = own ? own->peer == peer && count_of(theirs.sent, own->tag) < own->number
                                : stall.awaited_collective > theirs.collectives_begun;
  if (!waits_for_it) return {};
  return fmt::format("two ranks wait for each other: rank {} in {}, and rank {} in {}", peer,
                     theirs.text, wiring_.rank, stall.text);
}

std::optional<std::string> Watch::examine(const Stall& stall) {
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
      tell(message->peer, {Notice::Kind::AwaitingMessage, message->number, 0, message->tag,
                           stall.collectives_begun, post_.sent_to(message->peer), stall.text});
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
