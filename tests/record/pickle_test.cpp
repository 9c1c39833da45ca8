#include <gmock/gmock.h>

#include "record/flight_recorder/dump.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string refusal_of_pickle(const std::string& body) {
  return refusal_of([&] { dumps::decode_dump("\x80\x02" + body, {}); });
}

TEST(Pickle, TakesOnlyPlainDataWithinBounds) {
  EXPECT_THAT(refusal_of_pickle("cmath\nsqrt\n."), HasSubstr("opcode 0x63"));
  EXPECT_THAT(refusal_of_pickle(std::string(200, '(')), HasSubstr("--max-nesting"));
  EXPECT_THAT(refusal_of_pickle("X\xff\xff\xff\xffshort"), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of_pickle("h\x07."), HasSubstr("never stored"));
  EXPECT_THAT(refusal_of_pickle("Nr\xff\xff\xff\x7f."), HasSubstr("memo has a gap"));
  EXPECT_THAT(refusal_of_pickle("N(Ne."), HasSubstr("cannot hold"));
}

TEST(Pickle, SharedValuesCannotBlowUpOrLoop) {
  const auto text = [](const std::string& word) { return "\x8c"s + static_cast<char>(word.size()) + word; };
  const auto repeated = [](const std::string& part) {
    std::string all;
    for (int i = 0; i < 3000; ++i) all += part;
    return all;
  };
  const std::string head = "}(" + text("version") + text("2.10") + text("entries");
  const std::string shapes = "](]q\x00("s + repeated("K\x01") + "e" + repeated("h\x00"s) + "e";
  EXPECT_THAT(refusal_of_pickle(head + "](}(" + text("input_sizes") + shapes + "ueu."),
              HasSubstr("expands far beyond"));
  EXPECT_THAT(refusal_of_pickle(head + "]q\x00h\x00"s + "au."), HasSubstr("entry 0: it must be a dict"));
}

}  // namespace
}  // namespace rehearse::detail
