#include "runtime/record/body_scope.hpp"

#include "runtime/record/call_sites.hpp"
#include "support/text.hpp"

namespace sennit::runtime {
namespace {

// The source and the target of the last copy of a handle, until either is destroyed.
thread_local std::pair<const detail::Handle*, const detail::Handle*> last_copy{nullptr, nullptr};
std::atomic<std::uint64_t> scopes_begun{0};

}  // namespace

BodyScope::BodyScope(Source source, BodyChecks checks)
    : source_(std::move(source)), may_rebind_(checks.may_rebind), serial_(++scopes_begun) {
  if (checks.watches_wrapped && !is_called_by_binding()) watch_ = std::make_unique<WrappedWatch>();
  innermost_scope = this;
  ++detail::work_epoch;  // so that a kept host accessor notices
}

BodyScope::~BodyScope() {
  BodyScope** link = &innermost_scope;
  while (*link != this) link = &(*link)->outer_;
  *link = outer_;
}

BodyScope::Owned BodyScope::open(const Source& source, bool by_builder) {
  Owned scope(new BodyScope(source, {}));
  if (by_builder) scope->watch_ = std::make_unique<WrappedWatch>();
  scope->opened_ = by_builder;
  return scope;
}

BodyScope* BodyScope::innermost_opened() {
  BodyScope* scope = innermost();
  while (scope && (!scope->opened_ || scope->discarded_)) scope = scope->outer_;
  return scope;
}

void BodyScope::Discard::operator()(BodyScope* scope) const {
  if (scope->is_on_this_thread()) {
    delete scope;
  } else {
    scope->discarded_ = true;
  }
}

BodyScope* BodyScope::find(std::uint64_t serial) {
  BodyScope* scope = innermost_scope;
  while (scope && scope->serial_ != serial) scope = scope->outer_;
  return scope;
}

BodyScope* BodyScope::innermost_alive() {
  while (innermost_scope && innermost_scope->discarded_) delete innermost_scope;
  return innermost_scope;
}

void BodyScope::add(detail::FunctionRef<void(Recording&)> change) {
  const std::size_t first = recording_.program().nodes.size();
  change(recording_);
  for (const BodyScope* scope = this; scope; scope = scope->outer_) {
    if (scope->watch_) scope->watch_->watch(recording_, first);
  }
}

Recording BodyScope::finish() {
  const BodyScope* inner = innermost();
  if (const std::optional<Source> open = inner != this ? inner->source_ : open_repeat)
    fail(source_, "it cannot end while {}, which began inside it, is open", open->name());
  if (!forks.empty())
    fail(source_, "it ends with {} not joined; pass every stream from split() to join()",
         counted(std::ssize(forks), "fork", "forks"));
  if (!may_rebind_) check_rebindings();
  if (watch_) watch_->check(source_);
  return std::move(recording_);
}

std::uint64_t BodyScope::current_serial() { return innermost_scope ? innermost_scope->serial_ : 0; }

Recording BodyScope::record(const Source& source, detail::FunctionRef<void()> body,
                            BodyChecks checks) {
  BodyScope scope(source, checks);
  body();
  return scope.finish();
}

void BodyScope::note_assignment(const detail::Handle& handle, std::uint64_t born_in,
                                const detail::Handle& value) {
  for (BodyScope* scope = innermost_scope; scope && scope->serial_ > born_in;
       scope = scope->outer_) {
    const auto [entry, first] = scope->assigned_.try_emplace(&handle);
    std::optional<Rebinding>& before = entry->second;
    if (first && handle.storage())
      before = Rebinding{detail::StorageRef(handle.storage()), handle.layout()};
    if (before) before->compare_with(value);
  }
}

void BodyScope::note_copy(const detail::Handle& from, const detail::Handle& to) {
  constexpr std::uintptr_t stack_reach = 1 << 20;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const bool is_local = reinterpret_cast<std::uintptr_t>(&to) - here < stack_reach;
  last_copy = {is_local ? nullptr : &from, &to};
}

void BodyScope::note_destruction(const detail::Handle& handle, std::uint64_t born_in) {
  if (!innermost_scope) return;
  const bool has_moved = last_copy.first == &handle;
  if (has_moved || last_copy.second == &handle) last_copy = {};
  for (BodyScope* scope = innermost_scope; scope; scope = scope->outer_) {
    auto assigned = scope->assigned_.extract(&handle);
    if (has_moved) {
      scope->destroyed_ = {};
    } else if (assigned) {
      scope->destroyed_ = {&handle, std::move(assigned.mapped())};
    } else if (scope->serial_ > born_in && handle.storage()) {
      scope->destroyed_ = {&handle,
                           Rebinding{detail::StorageRef(handle.storage()), handle.layout()}};
    }
  }
}

void BodyScope::note_construction(const detail::Handle& handle) {
  for (BodyScope* scope = innermost_scope; scope; scope = scope->outer_) {
    auto [address, before] = std::exchange(scope->destroyed_, {});
    if (address != &handle || !before) continue;
    before->compare_with(handle);
    scope->assigned_.emplace(&handle, std::move(before));
  }
}

void BodyScope::check_rebindings() const {
  for (const auto& [handle, before] : assigned_) {
    if (!before || !before->differs) continue;
    const std::string& label = before->storage->source().label;
    if (before->storage->kind() == Storage::Kind::Value) {
      fail(source_,
           "the body leaves the outside Scalar \"{}\" naming another buffer, but it is recorded "
           "only once; carry the value in a Variable and set() it, or record two steps. If its old "
           "value is not needed, assign to a fresh Scalar",
           label);
    }
    fail(source_,
         "the body leaves the outside handle to \"{}\" naming another buffer, as one std::swap "
         "does, but it is recorded only once; record two steps, so that each handle ends as it "
         "began, or use rotate",
         label);
  }
}

}  // namespace sennit::runtime
