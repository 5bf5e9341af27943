#include "ir/serialise.hpp"

#include <cstring>

#include "ir/verify.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace sennit::ir {
namespace {

struct Header {
  int rank;
  int numbers;
  std::size_t views;
  std::size_t reductions;
  std::size_t instrs;
};

template <class T>
std::vector<T> take(std::string_view& bytes, std::size_t count) {
  ensure(count <= bytes.size() / sizeof(T), "a serialised kernel is cut short");
  std::vector<T> items(count);
  if (count > 0) std::memcpy(items.data(), bytes.data(), count * sizeof(T));
  bytes.remove_prefix(count * sizeof(T));
  return items;
}

}  // namespace

void serialise(const Kernel& kernel, std::string& bytes) {
  const Header header{kernel.rank, kernel.numbers, kernel.views.size(), kernel.reductions.size(),
                      kernel.body.size()};
  append_bytes(bytes, &header);
  append_bytes(bytes, kernel.views.data(), header.views);
  append_bytes(bytes, kernel.reductions.data(), header.reductions);
  append_bytes(bytes, kernel.body.data(), header.instrs);
}

Kernel deserialise(std::string_view bytes) {
  const Header header = take<Header>(bytes, 1).front();
  Kernel kernel{.rank = header.rank,
                .numbers = header.numbers,
                .views = take<ViewParam>(bytes, header.views),
                .reductions = take<Reduction>(bytes, header.reductions),
                .body = take<Instr>(bytes, header.instrs)};
  verify(kernel);
  return kernel;
}

}  // namespace sennit::ir
