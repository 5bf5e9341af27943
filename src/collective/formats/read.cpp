#include "collective/formats/read.hpp"

#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "collective/limits.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

std::string contents_of(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) fail("cannot read: {}", std::strerror(errno));
  constexpr int piece = 1 << 18;
  std::string text;
  while (std::ssize(text) <= most::file_bytes) {
    const std::size_t had = text.size();
    text.resize(had + piece);
    const int got = gzread(file.get(), text.data() + had, piece);
    const int cause = errno;
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) fail("cannot read: {}", std::strerror(cause));
    if (status != Z_OK) fail("cannot read: its compressed data is damaged or cut short");
    text.resize(had + got);
    if (got < piece) break;
  }
  return text;
}

/// As Windows saves "Unicode". All that a plan means is in ASCII.
std::string from_utf16(std::string_view text) {
  const int low = text[0] == '\xff' ? 0 : 1;
  std::string narrow;
  for (std::size_t k = 2; k + 1 < text.size(); k += 2)
    narrow += text[k + 1 - low] == 0 && (text[k + low] & 0x80) == 0 ? text[k + low] : '?';
  return narrow;
}

}  // namespace

Ir read_plan(std::string_view text) {
  if (std::ssize(text) > most::file_bytes)
    fail("the plan is over the limit of {} MiB", most::file_bytes >> 20);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return read_plan(from_utf16(text));
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) fail("the plan is empty");
  if (text[first] == '<') return read_xml(text);
  if (text[first] == '{') return read_json(text);
  fail("line 1: not a plan: MSCCL++ JSON starts with '{{', and MSCCL XML with '<'");
}

Ir read_plan_file(const std::string& path) {
  try {
    return read_plan(contents_of(path));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace sennit::collective
