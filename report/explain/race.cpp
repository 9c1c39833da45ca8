#include <fmt/core.h>

#include <array>

#include "base/error.h"
#include "base/place_text.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string_view verb_of(const causes::Race::Access& access) {
  constexpr std::array<std::string_view, 3> verbs{"read", "write", "free"};
  return verbs.at(index(access.use));
}

std::string race_help(causes::Race::Remedy remedy) {
  using enum causes::Race::Remedy;
  switch (remedy) {
    case unknown:
      return {};
    case own_buffers:
      return "give each its own buffer";
    case free_later:
      return "free the buffer only after its last use, with a `wait` for each call and a `record_stream` for "
             "each other stream that uses it";
    case hold_host:
      return "hold the host with `synchronize`, since `wait` holds only a stream";
    case wait_for_call:
      return "`wait` for the call before the buffer is used again";
    case wait_for_event:
      return "take a `record()` after the first kernel, and `wait` for it on the other stream";
    case keep_memory:
    case order_threads:
      return {};
  }
  UNREACHABLE();
}

// "stream 2", or else "the stream of line 7".
std::string stream_of(const causes::Race::Access& access) {
  if (access.lane.kind != LaneKind::stream)
    return fmt::format("the stream that is current on line {}", access.place.location.line);
  return access.lane.name == "main" ? "the default stream" : text_of(access.lane).substr(std::size("on"));
}

std::string torch_race_help(const causes::Race& race) {
  using enum causes::Race::Remedy;
  const std::string earlier = stream_of(race.earlier);
  const std::string later = stream_of(race.later);
  switch (race.remedy) {
    case unknown:
      return {};
    case own_buffers:
      return "give each its own tensor";
    case free_later:
      return "synchronize before the memory is freed";
    case hold_host:
      return "hold the host first, with `torch.cuda.synchronize()` or that of a stream or an event";
    case wait_for_call:
      return "call `work.wait()` on the call's handle, or `wait()` on its future, before the tensor is used "
             "again";
    case wait_for_event:
      return fmt::format("make {} wait for {} in between, with `wait_stream`", later, earlier);
    case keep_memory:
      return fmt::format(
          "call `record_stream` on the old tensor with {0} before it is freed, or make {1} `wait_stream` for "
          "{0} "
          "after the new one is allocated",
          earlier, later);
    case order_threads:
      return "order the two threads, with a queue, a future or a `join`";
  }
  UNREACHABLE();
}

std::string cuda_race_help(const causes::Race& race) {
  using enum causes::Race::Remedy;
  switch (race.remedy) {
    case unknown:
    case keep_memory:
      return {};
    case own_buffers:
      return "give each its own buffer";
    case free_later:
      return "free the memory only after its last use";
    case hold_host:
      return "hold the host first, with cudaStreamSynchronize or cudaEventSynchronize";
    case wait_for_call:
    case wait_for_event:
      return "put both on one stream, or call cudaEventRecord after the first and then cudaStreamWaitEvent "
             "before "
             "the second";
    case order_threads:
      return "order the two threads, as a join or a marked queue does; taking turns on a lock orders nothing";
  }
  UNREACHABLE();
}

// A compiled program has no tensors.
std::string memory_text(const BufferName& buffer, Dialect dialect) {
  if (dialect != Dialect::native) return text_of(buffer);
  if (buffer.form == BufferName::Form::tensor_by_place)
    return "the memory allocated at " + line_text(buffer.place);
  return buffer.form == BufferName::Form::some_tensor ? "some memory" : text_of(buffer);
}

}  // namespace

Explanation explanation_of(const causes::Race& race, Dialect dialect) {
  const std::string buffer = memory_text(race.buffer, dialect);
  const std::string former = race.former ? text_of(*race.former) : buffer;
  const std::string earlier = text_of(race.earlier.task);
  const std::string later = text_of(race.later.task);
  const auto label_on_access = [](const causes::Race::Access& access, const std::string& object) {
    return Label{access.place, fmt::format("{}s {}", verb_of(access), object), access.task.subject};
  };
  Explanation text{.labels = {label_on_access(race.later, buffer), label_on_access(race.earlier, former)},
                   .help = dialect == Dialect::torch    ? torch_race_help(race)
                           : dialect == Dialect::native ? cuda_race_help(race)
                                                        : race_help(race.remedy)};
  if (race.earlier.task.subject == race.later.task.subject) {
    const bool writes_twice = race.earlier.use == race.later.use;
    text.message = writes_twice ? fmt::format("{} writes some of {} twice", later, buffer)
                                : fmt::format("{} can {} and {} {} at the same time", later,
                                              verb_of(race.earlier), verb_of(race.later), buffer);
    text.reasons = {race.later.task.name.form == TaskName::Form::collective && !writes_twice
                        ? "a collective works in place only where its smaller buffer is just this member's "
                          "share of the larger"
                        : "the parts of one task move together, in no order"};
  } else if (race.earlier.use == causes::Race::Use::free) {
    text.message = fmt::format("{} can {} {} after it is freed", later, verb_of(race.later), buffer);
    text.reasons = {fmt::format("from {} on, anything may overwrite that memory", earlier)};
  } else {
    text.message =
        fmt::format("{} can {} {} while {} still {}s {}", later, verb_of(race.later), buffer, earlier,
                    verb_of(race.earlier), race.former ? "an older tensor in the same memory" : "it");
    text.reasons = {fmt::format("{} runs {}", earlier, text_of(race.earlier.lane)),
                    fmt::format("{} runs {}, and nothing makes it wait for the other to finish", later,
                                text_of(race.later.lane))};
    if (race.former) {
      text.reasons.insert(
          text.reasons.begin(),
          "the allocator hands a freed tensor's memory out again at once, without waiting for other streams");
    }
  }
  return text;
}

}  // namespace rehearse::detail
