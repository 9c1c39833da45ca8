#include "tests/api/public_support.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  rehearse::define_operator(rehearse::square_named("square"));
  return rehearse::with_ranks(RUN_ALL_TESTS);
}
