#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <memory>
#include <set>
#include <sstream>

#include "commands/check.h"
#include "formats/scenario/scenario.h"
#include "record/log/log_file.h"
#include "record/log/lower.h"
#include "record/log/scenario_text.h"
#include "report/explain/explain.h"

namespace rehearse::detail::call_log {

constexpr AllocationId test_memory{0};

inline FrameId line(std::uint32_t number) { return FrameId{number - 1}; }

// `count` elements of f32 that are `step` elements apart.
inline Operand floats(std::uint64_t first, std::uint32_t count, std::uint64_t step = 1) {
  return {DType::f32, count, {{test_memory, 4 * first, 4, 4 * step, count}}};
}

// One rank's records. It begins with the world, a stream `side`, one allocation of 64 bytes, and the lines
// of `train.py`.
class TestRank {
 public:
  static constexpr OwnGroupId world{0};
  static constexpr StreamId side{0};

  TestRank(LogWriter& log, std::uint32_t own, const Header& header) : rank(own), log_(log) {
    const TextId name = text("world");
    add(GroupDeclaration{name, name, header.backend, {{0, header.ranks, 1}}});
    add(Stream{text("side")});
    add(Allocation{.bytes = 64});
    const TextId file = text("train.py");
    for (std::uint32_t number = 1; number <= 9; ++number) add(Frame{.file = file, .line = number});
  }

  void add(const auto& record) { log_.add(Rank{rank}, record); }
  void add(const Frame& frame) {
    log_.add(Rank{rank}, frame);
    ++frames_;
  }
  // Declares a frame of an installed package, and returns what to pass for a line.
  std::uint32_t below(std::uint32_t caller, const std::string& file, std::string_view function,
                      std::uint32_t number) {
    add(Frame{line(caller), text("/env/site-packages/" + file), text(function), number, none<TextId>, false});
    return frames_;
  }
  TextId text(std::string_view words) {
    add(Text{words});
    return TextId{texts_++};
  }
  void all_reduce(std::uint32_t at, const Operand& operand, Manner manner = Manner::blocking) {
    add(CollectiveCall{
        .call = {line(at), none<StreamId>, world, manner}, .pattern = Pattern::all_reduce, .input = operand});
  }
  void message(std::uint32_t at, Direction direction, std::uint32_t peer, const Operand& operand,
               Manner manner = Manner::blocking) {
    add(MessageCall{{line(at), none<StreamId>, world, manner}, false, {{direction, peer, 0, operand}}});
  }
  void write(std::uint32_t at, const Operand& operand, StreamId stream = none<StreamId>) {
    add(KernelLaunch{line(at), stream, text("fill"), {.writes = {operand}}});
  }
  void read(std::uint32_t at, const Operand& operand, Processor processor) {
    add(KernelLaunch{line(at), none<StreamId>, text("sum"), {.reads = {operand}}, processor});
  }
  // A job that makes no call is never proved.
  void meet() { all_reduce(9, {DType::f32, 1}); }
  void wait(std::uint32_t at, std::uint32_t handle, StreamId stream = none<StreamId>) {
    add(StreamWait{line(at), stream, HandleId{handle}});
  }

  std::uint32_t rank;
  std::optional<End> end = End{};

 private:
  LogWriter& log_;
  std::uint32_t texts_ = 0;
  std::uint32_t frames_ = 0;
};

inline std::string log_of(const std::function<void(TestRank&)>& program,
                          const Header& header = {.ranks = 2}) {
  std::ostringstream bytes;
  LogWriter log(bytes, header);
  for (std::uint32_t rank = 0; rank < header.ranks; ++rank) {
    TestRank own(log, rank, header);
    program(own);
    if (own.end) own.add(*own.end);
  }
  log.finish();
  return bytes.str();
}

inline Result check_log(const std::string& log, const ReadOptions& read = {}) {
  const auto in = std::make_shared<std::istringstream>(log);
  return check_scenario(open_log(in, "job.calls", read.backend, read.limits), {.trace = {.is_saved = false}},
                        read.limits);
}

inline std::string scenario_text_of(const std::string& log) {
  std::istringstream in(log);
  return as_scenario(in, "job.calls", {});
}

inline Result check_text(const std::string& text, const ReadOptions& read = {}) {
  return check_scenario(read_scenario(std::make_shared<const Source>("job.yaml", text), read),
                        {.trace = {.is_saved = false}}, read.limits);
}

// The verdict, and each error's kind and lines: "violated race 1 3".
inline std::string summary_of(const Result& result) {
  std::string text(name_of(result.verdict));
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::error) continue;
    std::set<std::uint32_t> lines;
    for (const Label& label : explain(finding).labels) lines.insert(label.place.location.line);
    text.append(" ").append(name_of(finding.kind));
    for (const std::uint32_t number : lines) text += " " + std::to_string(number);
  }
  return text;
}

// The scenario that is written from the log must say the same.
inline std::string verdict_on(const std::string& log, std::optional<Backend> backend = {}) {
  const Result result = check_log(log, {.backend = backend});
  const std::string text = scenario_text_of(log);
  const Result again = check_text(text, {.backend = backend});
  EXPECT_EQ(summary_of(again), summary_of(result)) << text;
  EXPECT_EQ(notes_of(again), notes_of(result)) << text;
  EXPECT_EQ(again.checked.tasks, result.checked.tasks) << text;
  return summary_of(result);
}

// For what a scenario cannot say, which must then prove nothing.
inline std::string verdict_of_log_alone(const std::string& log) {
  EXPECT_EQ(check_text(scenario_text_of(log)).verdict, Verdict::inconclusive);
  return summary_of(check_log(log));
}

inline Explanation first_finding_in(const std::string& log) {
  const Result result = check_log(log);
  return explain(result.findings.at(0), result.dialect);
}

}  // namespace rehearse::detail::call_log
