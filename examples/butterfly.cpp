// An all-reduce by recursive doubling, written as data movement alone. It prints MSCCL++ JSON.
#include <iostream>
#include <sennit/collective.hpp>

using namespace sennit::collective;

Plan butterfly(int ranks) {
  Program p("butterfly", Collective::AllReduce, ranks, {.in_place = true});
  for (int distance = 1; distance < ranks; distance *= 2) {
    std::vector<Chunks> inbox(ranks);
    for (int r = 0; r < ranks; ++r) inbox[r] = p.scratch(r, 1);
    for (int r = 0; r < ranks; ++r) p.on(r).put(inbox[r ^ distance], p.input(r));
    for (int r = 0; r < ranks; ++r) p.on(r).add(p.input(r), inbox[r]);
  }
  return p.compile();
}

int main() {
  try {
    std::cout << butterfly(8).to_json();
  } catch (const sennit::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
