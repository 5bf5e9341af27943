#include "helpers.hpp"

int main(int argc, char** argv) {
  read_hooks();
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
