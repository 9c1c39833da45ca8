#include "record/gpu/marks.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <set>

namespace rehearse::detail::gpu {
namespace {

constexpr std::size_t most_bytes_of_a_few = 1024;

std::string_view bytes_in(const Span& span) {
  return {reinterpret_cast<const char*>(span.first),  // NOLINT(performance-no-int-to-ptr)
          span.end - span.first};
}

template <class T>
std::vector<T> elements_in(std::string_view bytes) {
  std::vector<T> elements(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(elements.data()), elements.size() * sizeof(T));
  return elements;
}

template <class T>
bool are_whole(const Span& span) {
  return std::ranges::all_of(elements_in<T>(bytes_in(span)), [](T x) { return x == std::trunc(x); });
}

bool are_zeros_or(std::uint16_t one, const Span& span) {
  return std::ranges::all_of(elements_in<std::uint16_t>(bytes_in(span)),
                             [&](std::uint16_t bits) { return bits == 0 || bits == one; });
}

}  // namespace

void ByteMarks::set(const Span& span, std::uint64_t mark) {
  if (span.first == span.end) return;
  for (auto next = runs_.upper_bound(span.first); next != runs_.end() && next->second.first < span.end;) {
    const Run old = next->second;
    next = runs_.erase(next);
    if (old.first < span.first) runs_[span.first] = {old.first, span.first, old.mark};
    if (old.end > span.end) runs_[old.end] = {span.end, old.end, old.mark};
  }
  if (mark != 0) runs_[span.end] = {span.first, span.end, mark};
}

bool ByteMarks::has_any(const Span& span) const {
  const auto next = runs_.upper_bound(span.first);
  return next != runs_.end() && next->second.first < span.end;
}

std::vector<ByteMarks::Run> ByteMarks::runs_in(const Span& span) const {
  std::vector<Run> found;
  for (auto next = runs_.upper_bound(span.first); next != runs_.end() && next->second.first < span.end;
       ++next) {
    const Run& run = next->second;
    found.push_back({std::max(run.first, span.first), std::min(run.end, span.end), run.mark});
  }
  return found;
}

void ByteMarks::copy(std::uintptr_t to, const Span& from) {
  const std::vector<Run> runs = runs_in(from);
  const std::uintptr_t shift = to - from.first;
  set({to, from.end + shift}, 0);
  for (const Run& run : runs) set({run.first + shift, run.end + shift}, run.mark);
}

void Fingerprint::add_bytes(const Span& span) { add(std::hash<std::string_view>{}(bytes_in(span)) & ~told); }

void Fingerprint::add(std::uint64_t other) {
  constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
  const std::uint64_t mixed = (value_ * odd + other) * odd;
  value_ = ((mixed ^ (mixed >> 29U)) & ~told) | ((value_ | other) & told);
}

void Marks::clear(const Span& span) {
  unwritten.set(span, 0);
  history.set(span, 0);
}

void Marks::copy(std::uintptr_t to, const Span& from) {
  unwritten.copy(to, from);
  history.copy(to, from);
}

void Marks::add_history(std::span<const Span> spans, Fingerprint& fingerprint) const {
  std::set<std::uint64_t> distinct;
  for (const Span& span : spans) {
    for (const ByteMarks::Run& run : history.runs_in(span)) distinct.insert(run.mark);
  }
  for (const std::uint64_t mark : distinct) fingerprint.add(mark);
}

// The fingerprint, and then the offset, the end and the mark of each unwritten run.
std::string Marks::pack(const Span& span) const {
  Fingerprint fingerprint;
  if (span.end - span.first <= most_bytes_of_a_few) fingerprint.add_bytes(span);
  add_history({&span, 1}, fingerprint);
  std::vector<std::uint64_t> words{fingerprint.value()};
  for (const ByteMarks::Run& run : unwritten.runs_in(span))
    words.insert(words.end(), {run.first - span.first, run.end - span.first, run.mark});
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

std::uint64_t Marks::unpack(std::string_view packed, const Span& span) {
  const std::vector<std::uint64_t> words = elements_in<std::uint64_t>(packed);
  const auto address = [&](std::uint64_t offset) { return std::min(span.first + offset, span.end); };
  for (std::size_t i = 1; i + 2 < words.size(); i += 3)
    unwritten.set({address(words[i]), address(words[i + 1])}, words[i + 2]);
  return words.empty() ? 0 : words[0];
}

bool holds_flags_or_counts(const Span& span, DType dtype) {
  constexpr std::uint16_t one_in_f16 = 0x3C00;
  constexpr std::uint16_t one_in_bf16 = 0x3F80;
  const bool are_few = span.end - span.first <= most_bytes_of_a_few;
  if (dtype == DType::f32) return are_few && are_whole<float>(span);
  if (dtype == DType::f64) return are_few && are_whole<double>(span);
  if (dtype == DType::f16) return are_few && are_zeros_or(one_in_f16, span);
  if (dtype == DType::bf16) return are_few && are_zeros_or(one_in_bf16, span);
  return true;
}

}  // namespace rehearse::detail::gpu
