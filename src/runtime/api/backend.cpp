#include "sennit/backend.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "runtime/api/names.hpp"

namespace sennit {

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
  if (const auto outer = std::exchange(chosen_backend(), kind)) outer_ = static_cast<int>(*outer);
}

BackendScope::~BackendScope() {  // NOLINT(bugprone-exception-escape): the recorder exists by now
  Recorder::of_this_thread().queue().flush();
  chosen_backend() = outer_ < 0 ? std::nullopt : std::optional(static_cast<BackendKind>(outer_));
}

}  // namespace sennit
