#include "helpers.hpp"

sennit::detail::CommHooks sennit::detail::comm_hooks_of_test() {
  return {static_cast<int>(number_in("RANKS_PER_NODE")), number_in("MESSAGE_BYTES"),
          static_cast<std::uint64_t>(number_in("DELAY_SEED")),
          static_cast<int>(number_in("GREATEST_TAG"))};
}

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
