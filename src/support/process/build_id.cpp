#include "support/process/build_id.hpp"

#include <link.h>

#include <algorithm>
#include <span>

namespace sennit {
namespace {

std::string find_in_notes(const char* at, const char* end) {
  const auto padded = [](std::size_t bytes) { return (bytes + 3) / 4 * 4; };
  while (at + sizeof(ElfW(Nhdr)) <= end) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
    const char* contents = at + sizeof *note + padded(note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID) return {contents, note->n_descsz};
    at = contents + padded(note->n_descsz);
  }
  return {};
}

int visit_object(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto ours = reinterpret_cast<ElfW(Addr)>(&visit_object) - object->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD && ours - segment.p_vaddr < segment.p_memsz;
      })) {
    return 0;
  }
  auto& id = *static_cast<std::string*>(result);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    id = find_in_notes(start, start + segment.p_memsz);
  }
  return 1;
}

}  // namespace

const std::string& build_id() {
  static const std::string* const id = [] {
    auto* found = new std::string;
    dl_iterate_phdr(visit_object, found);
    return found;
  }();
  return *id;
}

}  // namespace sennit
