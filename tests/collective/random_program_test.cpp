// Random moves, which the compiler places and synchronises, give what they would one at a time.
#include <cstdlib>
#include <map>

#include "helpers.hpp"

namespace {

constexpr int chunks = 4;

class RandomProgram {
 public:
  explicit RandomProgram(int seed) : dice_(seed) {}

  void check() {
    // Each chunk is one value repeated, so the result does not depend on where chunks are cut.
    RankData inputs(ranks_);
    for (int r = 0; r < ranks_; ++r) {
      scratch_.push_back(p_.scratch(r, chunks));
      for (int k = 0; k < chunks; ++k) {
        values_[{r, Buffer::Input, false, k}] = 1 + roll(1000);
        inputs[r].insert(inputs[r].end(), length_, values_[{r, Buffer::Input, false, k}]);
      }
      copy(p_.on(r), p_.output(r), p_.input(r));
      copy(p_.on(r), scratch_[r], p_.input(r));
    }
    for (int step = roll(12); step >= 0; --step) {
      if (roll(8) > 0) {
        add_move(1 + roll(2), false);
        continue;
      }
      p_.pipeline(32, [&] {
        for (int k = roll(4); k >= 0; --k) add_move(1, true);
      });
    }
    const Plan plan = p_.compile();
    const Report report = plan.verify();
    for (const auto kind : {Finding::Kind::Handshake, Finding::Kind::Relaunch,
                            Finding::Kind::Unflushed, Finding::Kind::MissingNop})
      ASSERT_FALSE(report.has(kind)) << report.text();
    std::vector plans{plan, Plan::parse(plan.to_json(Limits::Ignore))};
    const std::string refusal =
        error_of([&] { return plans.emplace_back(Plan::parse(plan.to_json())); });
    ASSERT_THAT(refusal, testing::Not(HasSubstr("wrong")));
    for (const Plan& version : plans) {
      ASSERT_FALSE(version.verify().has(Finding::Kind::MissingNop));
      const RankData outputs = version.run(inputs, dice_());
      for (int r = 0; r < ranks_; ++r) {
        for (int k = 0; k < chunks * length_; ++k)
          ASSERT_EQ(outputs[r][k], (values_[{r, Buffer::Output, false, k / length_}]));
      }
    }
  }

 private:
  int roll(int sides) { return static_cast<int>(dice_() % sides); }
  double& value(const Chunks& of, int k) {
    return values_[{of.rank, of.buffer, of.packets, of.index + k}];
  }

  void assign(const std::vector<Chunks>& targets, const std::vector<Chunks>& terms) {
    for (int k = 0; k < terms[0].size; ++k) {
      double sum = 0;
      for (const Chunks& term : terms) sum += value(term, k);
      for (const Chunks& target : targets) value(target, k) = sum;
    }
  }

  void copy(const Worker& w, const Chunks& to, const Chunks& from) {
    w.copy(to, from);
    assign({to}, {from});
  }

  /// Aligned, so that two of one size are equal or apart.
  Chunks any_chunks(int rank, int size) {
    const int first = roll(chunks / size) * size;
    return (roll(2) == 0 ? p_.output(rank) : scratch_[rank]).slice(first, first + size);
  }

  std::vector<Chunks> on_all(Chunks place) const {
    std::vector<Chunks> all;
    for (place.rank = 0; place.rank < ranks_; ++place.rank) all.push_back(place);
    return all;
  }

  void add_move(int size, bool piped) {
    const int r = roll(ranks_);
    const int q = (r + 1 + roll(ranks_ - 1)) % ranks_;
    const int placement = roll(piped ? 5 : 6);
    const Worker w = placement < 3   ? p_.on(r)
                     : placement < 5 ? p_.on(r, roll(3))
                                     : p_.group(r, {roll(2), 2});
    const Chunks mine = any_chunks(r, size);
    const Chunks theirs = any_chunks(q, size);
    const Via via = roll(3) == 0 ? Via::Port : Via::Memory;
    std::vector<int> everyone(ranks_);
    std::iota(everyone.begin(), everyone.end(), 0);
    switch (roll(piped ? 5 : 7)) {
      case 0: return copy(w, mine, any_chunks(r, size));
      case 1: w.put(theirs, mine, via); return assign({theirs}, {mine});
      case 2: w.get(mine, theirs); return assign({mine}, {theirs});
      case 3: {
        for (int more = roll(3); more >= 0; --more) {
          const Chunks term = any_chunks(roll(ranks_), size);
          w.add(mine, term);
          assign({mine}, {mine, term});
        }
        if (roll(2) == 0) return;
        w.put(theirs, mine);
        return assign({theirs}, {mine});
      }
      case 4: {
        const Chunks from = any_chunks(r, size);
        const Chunks to = roll(2) == 0 ? mine : any_chunks(r, size);
        w.load_reduce(mine, from, everyone);
        assign({mine}, on_all(from));
        w.store(to, mine, everyone);
        return assign(on_all(to), {mine});
      }
      default: {
        const Chunks inbox = p_.packets(q, size);
        w.put(inbox, mine, via);
        assign({inbox}, {mine});
        if (roll(2) == 0) return copy(p_.on(q), theirs, inbox);
        p_.on(q).add(theirs, inbox);
        assign({theirs}, {theirs, inbox});
      }
    }
  }

  std::mt19937_64 dice_;
  int ranks_ = 2 + roll(3);
  int instances_ = 1 + roll(2);
  int length_ =
      12 * instances_;  // of a chunk: whole cells, at each size that these are verified at
  Program p_{"random",
             Collective::Custom,
             ranks_,
             {.chunks = chunks,
              .instances = instances_,
              .max_blocks = 1 + roll(4),
              .optimise = roll(8) > 0}};
  std::vector<Chunks> scratch_;
  std::map<std::tuple<int, Buffer, bool, int>, double> values_;
};

TEST(RandomPrograms, MeanTheirMovesInOrder) {
  const char* seeds = std::getenv("SEEDS");
  for (int seed = 0; seed < (seeds != nullptr ? std::stoi(seeds) : 600) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_EQ(error_of([&] { return RandomProgram(seed).check(), 0; }), "no error");
  }
}

}  // namespace
