#include "mining/sha256.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace rehearse::detail::mining {
namespace {

using Word = std::uint32_t;
using HashState = std::array<Word, 8>;

// FIPS 180-4 takes its constants from the fractions of the first primes' roots.
template <std::size_t count>
std::array<Word, count> root_fractions(double degree) {
  std::array<Word, count> words{};
  std::size_t found = 0;
  for (int number = 2; found < count; ++number) {
    int divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor == number)
      words[found++] = static_cast<Word>(std::fmod(std::pow(number, 1 / degree), 1) * 0x1p32);
  }
  return words;
}

void absorb(HashState& state, std::string_view block) {
  using std::rotr;
  static const std::array constants = root_fractions<64>(3);
  std::array<Word, 64> words{};
  for (std::size_t at = 0; at < block.size(); ++at)
    words[at / 4] = words[at / 4] << 8U | static_cast<unsigned char>(block[at]);
  for (std::size_t i = 16; i < words.size(); ++i) {
    const Word far = words[i - 15];
    const Word near = words[i - 2];
    words[i] = words[i - 16] + (rotr(far, 7) ^ rotr(far, 18) ^ far >> 3U) + words[i - 7] +
               (rotr(near, 17) ^ rotr(near, 19) ^ near >> 10U);
  }
  HashState working = state;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = working;
    const Word first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + constants[i] + words[i];
    const Word second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = {first + second, a, b, c, d + first, e, f, g};
  }
  std::ranges::transform(state, working, state.begin(), std::plus<>());
}

}  // namespace

std::string sha256(std::string_view bytes) {
  constexpr std::size_t block_bytes = 64;
  std::string padded = std::string(bytes) + '\x80';
  padded.resize((padded.size() + 8 + block_bytes - 1) / block_bytes * block_bytes);
  for (std::size_t i = 0; i < 8; ++i)
    padded[padded.size() - 1 - i] = static_cast<char>(std::uint64_t{8} * bytes.size() >> (8 * i));
  HashState state = root_fractions<8>(2);
  for (std::size_t at = 0; at < padded.size(); at += block_bytes)
    absorb(state, std::string_view(padded).substr(at, block_bytes));
  return fmt::format("{:08x}", fmt::join(state, ""));
}

}  // namespace rehearse::detail::mining
