#include "formats/npy.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using namespace std::string_literals;

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  const std::string length = static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0');
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string npy_header(const std::string& descr, const std::string& shape,
                       const std::string& fortran = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

struct Npy : testing::Test {
  Scratch scratch;

  Tensor read(const std::string& bytes) const {
    return read_npy(scratch.write("t.npy", bytes), Limits{}.tensor_bytes);
  }
  std::string written(const Tensor& tensor) const {
    write_npy(scratch.path("t.npy"), tensor);
    return read_file(scratch.path("t.npy"), Limits{}.file_bytes);
  }
  std::string refusal(const std::string& bytes) const {
    return refusal_of([&] { read(bytes); }).erase(0, scratch.path("t.npy: ").size());
  }
};

TEST_F(Npy, WritesWhatNumPyWrites) {
  const auto padded = [](std::string header) { return header.append(117 - header.size(), ' ') + '\n'; };
  EXPECT_EQ(written(tensor_of<float>({1, 1}, {1})),
            npy_file(padded(npy_header("<f4", "(1, 1)")), "\0\0\x80\x3f"s));
  EXPECT_EQ(written(tensor_of<bool>({}, {true})), npy_file(padded(npy_header("|b1", "()")), "\1"));
  EXPECT_EQ(written(tensor_of<std::int64_t>({0}, {})), npy_file(padded(npy_header("<i8", "(0,)")), ""));
}

TEST_F(Npy, ReadsWhatItWrites) {
  for (const Tensor& tensor :
       {tensor_of<double>({2, 1}, {NAN, -0.0}), tensor_of<std::int64_t>({}, {INT64_MIN}),
        tensor_of<float>({3, 0}, {}), Tensor({DType::f32, Shape(32, 1)})})
    EXPECT_EQ(read(written(tensor)), tensor);
}

TEST_F(Npy, ReadsOtherVersionsOrdersAndWidths) {
  EXPECT_EQ(read(npy_file(npy_header(">f4", "(1,)"), "\x3f\x80\0\0"s, 2)), tensor_of<float>({1}, {1}));
  EXPECT_EQ(read(npy_file(npy_header("<i4", "()"), "\xfe\xff\xff\xff", 3)),
            tensor_of<std::int64_t>({}, {-2}));
  EXPECT_EQ(read(npy_file(npy_header("|i1", "(2L, 3L)", "True"), "\1\2\3\4\5\xff")),
            tensor_of<std::int64_t>({2, 3}, {1, 3, 5, 2, 4, -1}));
  EXPECT_EQ(read(npy_file(npy_header(">f2", "(4,)"), "\xc1\x00\x00\x01\x7b\xff\x7c\x00"s)),
            tensor_of<float>({4}, {-2.5F, 0x1p-24F, 65504, INFINITY}));
  EXPECT_EQ(read(npy_file(R"({"shape":(2,),"fortran_order":False,"descr":"b1"})", "\7\0"s)),
            tensor_of<bool>({2}, {true, false}));
}

TEST_F(Npy, WritesF16AsItIsAndBf16AsF32) {
  const Tensor values = tensor_of<float>({2}, {-2.5, 0x1p-24});
  const std::string halves = written(cast_tensor(values, DType::f16));
  EXPECT_NE(halves.find("'<f2'"), std::string::npos);
  EXPECT_TRUE(halves.ends_with("\n\x00\xc1\x01\x00"s));
  EXPECT_EQ(written(cast_tensor(values, DType::bf16)), written(values));
}

TEST_F(Npy, NamesTheCauseOfARefusal) {
  EXPECT_EQ(refusal("1, 2, 3"), "it is not an .npy file");
  EXPECT_EQ(refusal("PK\3\4"), "it is a zip archive, such as an .npz file, not an .npy file");
  EXPECT_EQ(refusal(npy_file("", "", 4)), "its version is 4, not 1, 2 or 3");
  EXPECT_EQ(refusal(npy_file("{'shape': ()}", "")), "its header needs `descr`, `fortran_order` and `shape`");
  EXPECT_EQ(refusal(npy_file("{'shape': (x,)}", "")),
            "its header is malformed: expected a length before `x,)}`");
  EXPECT_EQ(refusal(npy_file("{'descr': [('a', '<f4')]}", "")), "it holds records, not numbers");
  EXPECT_EQ(refusal(npy_file(npy_header("|O", "()"), "")),
            "its dtype `|O` is not read; save it as float32, float64, int64 or bool");
  EXPECT_EQ(refusal(npy_file(npy_header("<f4", "(-1,)"), "")), "the shape [-1] has a negative length");
  EXPECT_EQ(refusal(npy_file(npy_header("<f4", "(4294967296, 4294967296)"), "")),
            "the shape [4294967296, 4294967296] is too large");
  EXPECT_EQ(refusal(npy_file(npy_header("<f4", "(2,)"), "abc")),
            "it is truncated: the shape [2] needs 8 bytes of data, but it has 3");
  EXPECT_EQ(refusal(npy_file(npy_header("|b1", "()"), "ab")),
            "it is too long: the shape [] needs 1 byte of data, but it has 2");
}

TEST_F(Npy, RefusesEveryTruncation) {
  const std::string whole = written(tensor_of<float>({2}, {1, 2}));
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(read(whole.substr(0, size)), InputError);
}

}  // namespace
}  // namespace rehearse::detail
