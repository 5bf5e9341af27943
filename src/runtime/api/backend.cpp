#include "sennit/backend.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "runtime/api/names.hpp"

namespace sennit {
namespace {

/// Coroutines may end them in any order.
thread_local std::vector<std::pair<const BackendScope*, BackendKind>> open_scopes;

}  // namespace

BackendScope::BackendScope(std::string_view name) {
  const Source source{.call = "BackendScope"};
  const auto* const found = std::ranges::find(backend_names, name);
  if (found == backend_names.end())
    fail(source, "the backend is cpu, cuda or reference, and not \"{}\"", name);
  Recorder::check_may_record(source);
  if (const BodyScope* scope = BodyScope::innermost())
    fail(source, "a graph runs on one backend, so choose it before the body of {} is recorded",
         scope->source().name());
  const auto kind = static_cast<BackendKind>(found - backend_names.begin());
  std::ignore = backend::named(kind).describe_device();  // which throws if there is none
  Recorder::of_this_thread().queue().flush();
  open_scopes.emplace_back(this, kind);
  chosen_backend() = kind;
}

BackendScope::~BackendScope() {  // NOLINT(bugprone-exception-escape): the recorder exists by now
  Recorder::of_this_thread().queue().flush();
  std::erase_if(open_scopes, [&](const auto& open) { return open.first == this; });
  chosen_backend() = open_scopes.empty() ? std::nullopt : std::optional(open_scopes.back().second);
}

}  // namespace sennit
