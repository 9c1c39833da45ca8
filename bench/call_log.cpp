// Checks a call log of a training job, and then the same calls as a loop in a script. Each is checked by a
// process of its own, whose CPU time and peak memory are printed. Fails unless both are proved.
//
//   build/bench/call_log [CALLS]    10,000,000 by default
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "cli/huge_pages.h"
#include "commands/check.h"
#include "exec/supervisor/launcher.h"
#include "record/log/log_file.h"

namespace rehearse::detail::call_log {
namespace {

// Four pipeline stages of two tensor-parallel ranks, twice over for data parallelism.
constexpr std::uint32_t ranks = 16;
constexpr std::uint32_t stages = 4;
constexpr std::uint32_t microbatches = 4;
constexpr std::uint32_t layers = 2;
constexpr std::uint32_t buckets = 8;
constexpr std::uint64_t elements = 1024;
constexpr std::uint64_t operand_bytes = 4 * elements;
constexpr std::uint32_t sends_per_step = 2 * microbatches * (stages - 1) * (ranks / stages);
constexpr std::uint32_t calls_per_step =
    ranks * (2 * microbatches * layers + buckets + 1) + 2 * sends_per_step;

constexpr std::string_view loop = R"(
program: |
  stage, tp, dp = rank // 4, f"tp{rank // 2}", f"dp{rank // 4 * 2 + rank % 2}"
  activations = [zeros(1024) for _ in range(4)]
  gradients = zeros(8 * 1024)
  buckets = [strided(gradients, [1024], [1], i * 1024) for i in range(8)]
  loss = zeros(1024)
  for step in range(steps):
      for source, target, first, last in [(rank - 4, rank + 4, 0, 3), (rank + 4, rank - 4, 3, 0)]:
          sends = []
          for x in activations:
              if stage != first:
                  recv(x, source)
              for layer in range(2):
                  all_reduce(x, group=tp)
              if stage != last:
                  sends.append(isend(x, target))
          for h in sends:
              wait(h)
      for h in [all_reduce(bucket, group=dp, async_op=True) for bucket in buckets]:
          wait(h)
      all_reduce(loss)
      synchronize(record())
)";

std::string scenario_of(std::uint64_t steps) {
  std::string text = fmt::format("version: 1\nranks: {}\nparams: {{steps: {}}}\ngroups:", ranks, steps);
  for (std::uint32_t i = 0; i < ranks / 2; ++i) {
    const std::uint32_t replica = i / 2 * 4 + i % 2;
    text +=
        fmt::format("\n  tp{0}: [{1}, {2}]\n  dp{0}: [{3}, {4}]", i, 2 * i, 2 * i + 1, replica, replica + 2);
  }
  return text.append(loop);
}

// What a recorder would write for one rank of that script.
class RankRecorder {
 public:
  RankRecorder(LogWriter& log, std::uint32_t rank) : log_(log), rank_(rank) {
    for (const std::string_view text : {"train.py", "world", "tp", "dp"}) add(Text{text});
    for (std::uint32_t line = 1; line <= 8; ++line) add(Frame{.file = TextId{0}, .line = line});
    add(GroupDeclaration{TextId{1}, TextId{1}, Backend::nccl, {{0, ranks, 1}}});
    add(GroupDeclaration{TextId{2}, TextId{2}, Backend::nccl, {{rank / 2 * 2, 2, 1}}});
    add(GroupDeclaration{TextId{3}, TextId{3}, Backend::nccl, {{rank / 4 * 4 + rank % 2, 2, 2}}});
    for (std::uint32_t i = 0; i <= microbatches; ++i) add(Allocation{.bytes = operand_bytes});
    add(Allocation{.bytes = buckets * operand_bytes});
  }

  void step() {
    pass(rank_ - 4, rank_ + 4);
    pass(rank_ + 4, rank_ - 4);
    for (std::uint32_t bucket = 0; bucket < buckets; ++bucket)
      all_reduce(call(3, data_parallel, Manner::asynchronous), operand(microbatches + 1, bucket));
    wait_for_all(4);
    all_reduce(call(5, world, Manner::blocking), operand(microbatches));
    add(EventRecord{});
    add(HostWait{FrameId{6}, HandleId{handles_}});
    waited_ = ++handles_;
  }

  void end() { add(End{}); }

 private:
  static constexpr OwnGroupId world{0};
  static constexpr OwnGroupId tensor_parallel{1};
  static constexpr OwnGroupId data_parallel{2};

  void add(const auto& record) { log_.add(Rank{rank_}, record); }

  static Operand operand(std::uint32_t allocation, std::uint64_t part = 0) {
    return {DType::f32, elements, {{AllocationId{allocation}, part * operand_bytes, operand_bytes}}};
  }

  Call call(std::uint32_t frame, OwnGroupId group, Manner manner) {
    handles_ += manner == Manner::blocking ? 0 : 1;
    return {.stack = FrameId{frame}, .group = group, .manner = manner};
  }

  void all_reduce(const Call& made, const Operand& buffer) {
    add(CollectiveCall{.call = made, .pattern = Pattern::all_reduce, .input = buffer});
  }

  void wait_for_all(std::uint32_t frame) {
    while (waited_ < handles_) add(StreamWait{.stack = FrameId{frame}, .handle = HandleId{waited_++}});
  }

  // The first stage has no source, and the last no target.
  void pass(std::uint32_t source, std::uint32_t target) {
    for (std::uint32_t microbatch = 0; microbatch < microbatches; ++microbatch) {
      const Operand x = operand(microbatch);
      if (source < ranks)
        add(MessageCall{call(0, world, Manner::blocking), false, {{Direction::receive, source, 0, x}}});
      for (std::uint32_t layer = 0; layer < layers; ++layer)
        all_reduce(call(1, tensor_parallel, Manner::blocking), x);
      if (target < ranks)
        add(MessageCall{call(2, world, Manner::asynchronous), false, {{Direction::send, target, 0, x}}});
    }
    wait_for_all(7);
  }

  LogWriter& log_;
  std::uint32_t rank_;
  std::uint32_t handles_ = 0;
  std::uint32_t waited_ = 0;
};

void write_log(const std::string& path, std::uint64_t steps) {
  std::ofstream file(path, std::ios::binary);
  LogWriter log(file, {ranks, Backend::nccl});
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    RankRecorder recorder(log, rank);
    for (std::uint64_t step = 0; step < steps; ++step) recorder.step();
    recorder.end();
  }
  log.finish();
  if (!file.flush()) throw MachineError("cannot write " + path);
}

[[noreturn]] void check_and_exit(const std::string& path, const CheckFileOptions& options,
                                 std::uint64_t calls) try {
  prefer_huge_pages();  // As the program does.
  const Result result = check_file(path, options);
  std::_Exit(
      result.verdict == Verdict::proved && result.findings.empty() && result.checked.tasks == calls ? 0 : 1);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  std::_Exit(2);
}

// Returns the CPU seconds.
double measure(std::string_view title, const std::string& path, const CheckFileOptions& options,
               std::uint64_t calls) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) check_and_exit(path, options, calls);
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0)
    throw MachineError(fmt::format("the {} was not proved with all of its calls", title));
  const auto seconds_in = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  const double seconds = seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
  fmt::print("{:<12} {:6.2f} s of CPU {:6} MiB\n", title, seconds, usage.ru_maxrss / 1024);
  return seconds;
}

void compare(std::uint64_t least_calls) {
  const std::uint64_t steps = (least_calls + calls_per_step - 1) / calls_per_step;
  const std::uint64_t calls = steps * calls_per_step;
  const TemporaryFolder folder;
  const std::string log = folder.path() + "/job.calls";
  const std::string script = folder.path() + "/job.yaml";
  write_log(log, steps);
  write_file(script, scenario_of(steps), FileKind::internal);
  fmt::print("{} calls on {} ranks, in a log of {} MiB\n", calls, ranks,
             std::filesystem::file_size(log) >> 20U);
  CheckFileOptions options;
  const double of_log = measure("call log", log, options, calls);
  options.read.limits.script_steps.most = options.read.limits.script_steps.ceiling;
  const double of_script = measure("script loop", script, options, calls);
  fmt::print("the log takes {:.2f} times the loop's CPU\n", of_log / of_script);
}

}  // namespace
}  // namespace rehearse::detail::call_log

int main(int count, char** words) try {
  rehearse::detail::call_log::compare(count > 1 ? std::stoull(words[1]) : 10'000'000);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
