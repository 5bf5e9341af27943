#include "runtime/api/transfers.hpp"

#include <algorithm>

#include "runtime/record/body_scope.hpp"
#include "runtime/record/recorder.hpp"
#include "runtime/record/view_bytes.hpp"

namespace sennit::runtime {
namespace {

using Kind = TransferUse::Kind;

void add_transfer(Recording& recording, const Source& source, std::span<const TransferUse> uses,
                  graph::RankGroup::Made made) {
  graph::Loop loop{.role = graph::Role::Transfer,
                   .source = source,
                   .foreign = {.is_ours = true},
                   .transfer = std::move(made.facts)};
  std::vector<Touch> touches;
  for (const auto& [view, kind] : uses) {
    loop.views.push_back({0, view->layout()});
    loop.foreign.uses.push_back(
        {.write = kind != Kind::Read, .overwrites = kind == Kind::Overwrite});
    touches.push_back({view->storage(), kind != Kind::Read});
  }
  recording.add_transfer(std::move(loop), touches, std::move(made.transfer));
}

/// A body's dealings with one communicator.
struct InLoop {
  graph::RankGroup* rank_group;
  ir::ViewBinding token;
  bool has_collective = false;
  std::vector<graph::Transfer*> messages;  // that every pass makes
};

/// Runs pending work, and throws if a view that the transfer reads holds no result.
[[gnu::always_inline]] inline void finish_before(const Source& source,
                                                 std::span<const TransferUse> uses) {
  if (CallQueue::any_pending() || CallQueue::any_failed() || async_launches::any()) {
    CallQueue& queue = Recorder::of_this_thread().queue();
    queue.flush();
    for (const auto& [view, kind] : uses)
      finish_conflicting({{{view->storage(), kind != Kind::Read}}});
    queue.throw_failure();
  }
  for (const auto& [view, kind] : uses) {
    Storage& storage = *view->storage();
    const auto failure = storage.failure();
    if (!failure) continue;
    if (kind != Kind::Overwrite) {
      fail(source, "\"{}\" holds no result, because the work that writes it failed: {}",
           storage.source().label, *failure);
    }
    if (ViewBytes(*view).covers_its_storage()) storage.set_failure(nullptr);
  }
}

void submit(const Source& source, std::span<const TransferUse> uses, graph::RankGroup::Made made,
            bool at_once) {
  std::vector<Touch> touches;
  for (const auto& [view, kind] : uses) touches.push_back({view->storage(), kind != Kind::Read});
  Recorder::of_this_thread().submit(
      touches,
      [&](Recording& recording) { add_transfer(recording, source, uses, std::move(made)); },
      at_once);
}

void survey(const std::vector<graph::Node>& nodes, const graph::Program& program, bool is_certain,
            std::vector<InLoop>& by_rank_group) {
  using enum graph::TransferFacts::Kind;
  for (const graph::Node& node : nodes) {
    if (const auto* control = std::get_if<graph::Control>(&node)) {
      survey(control->body, program, is_certain && control->runs_for_certain(), by_rank_group);
      continue;
    }
    const auto& loop = std::get<graph::Loop>(node);
    if (!loop.transfer || loop.transfer->kind == LoopEnd) continue;
    graph::Transfer& transfer = *program.transfers[loop.foreign.callback];
    auto found = std::ranges::find(by_rank_group, &transfer.rank_group(), &InLoop::rank_group);
    if (found == by_rank_group.end())
      found = by_rank_group.insert(found, {&transfer.rank_group(), loop.views.back()});
    found->has_collective |= loop.transfer->is_collective();
    if (is_certain && !loop.transfer->is_collective()) found->messages.push_back(&transfer);
  }
}

}  // namespace

bool records_transfers(const Source& source) {
  Recorder::check_may_record(source);
  return BodyScope::innermost() || Recorder::of_this_thread().is_deferring();
}

bool is_in_body() { return BodyScope::innermost() != nullptr; }

void check_may_look(const Source& source) {
  Recorder::check_may_record(source);
  if (const BodyScope* scope = BodyScope::innermost())
    fail(source, "it acts at once, so it cannot be used while the body of {} is being recorded",
         scope->source().name());
}

void record_transfer(const Source& source, std::span<const TransferUse> uses,
                     graph::RankGroup::Made made) {
  submit(source, uses, std::move(made), false);
}

void run_transfer(const Source& source, std::span<const TransferUse> uses,
                  graph::RankGroup::Made made) {
  finish_before(source, uses);
  submit(source, uses, std::move(made), true);
}

void look_for_transfer(const Source& source, std::span<const TransferUse> uses,
                       std::byte** addresses) {
  finish_before(source, uses);
  for (const auto& [view, kind] : uses) {
    *addresses++ = view->storage()->for_host(kind != Kind::Read) + view->layout().offset;
    if (kind != Kind::Read) view->storage()->tell_producer();
  }
}

void spoil(std::span<const TransferUse> uses, const std::string& cause) {
  for (const auto& [view, kind] : uses) {
    if (kind != Kind::Read)
      view->storage()->set_failure(std::make_shared<const std::string>(cause));
  }
  ++detail::work_epoch;
}

void add_checks_of_passes(Recording& recording, const Source& source,
                          const detail::Handle& passes) {
  std::vector<InLoop> by_rank_group;
  survey(std::get<graph::Control>(recording.program().nodes.back()).body, recording.program(), true,
         by_rank_group);
  for (const auto& [rank_group, view, has_collective, messages] : by_rank_group) {
    graph::RankGroup::Made check = has_collective ? rank_group->agree_on_passes(source)
                                                  : rank_group->follow_passes(source, messages);
    if (!check.transfer) continue;
    const detail::Handle token(&recording.slots()[view.buffer].storage(), view.layout);
    add_transfer(recording, source, {{{&passes, Kind::Read}, {&token, Kind::Change}}},
                 std::move(check));
  }
}

detail::Handle adopt_memory(const detail::Label& label, const ir::Layout& layout, std::byte* memory,
                            std::shared_ptr<const void> owner) {
  return {new Storage({"View", std::string(label.text), label.where}, memory,
                      ir::bytes_of(layout).hi, std::move(owner), Storage::Kind::Array),
          layout};
}

detail::Handle make_communicator_token() {
  // It has no bytes to spoil: a communicator keeps its own failures.
  return {new Storage(Storage::Kind::Value, {"Communicator", "Communicator"}, 0), {}};
}

}  // namespace sennit::runtime
