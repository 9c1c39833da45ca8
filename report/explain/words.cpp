#include "report/explain/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/place_text.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

using Quote = std::string (*)(std::string_view);

// A first contact or a wait has the label of the action that it stands at, and is not that action.
bool goes_by_label(const TaskName& name) {
  return name.label && name.form != TaskName::Form::first_contact && name.form != TaskName::Form::wait;
}

std::string noun_of(const TaskName& name) {
  using enum TaskName::Form;
  switch (name.form) {
    case actor:
      return "task";
    case kernel:
      return "kernel";
    case add:
      return "add";
    case scale:
      return "scale";
    case copy:
      return "copy";
    case concat:
      return "concat";
    case part:
      return "part";
    case feed:
      return "fill";
    case fetch:
      return "fetch";
    case rearrange:
      return "rearrange";
    case graph_operator:
      return "operator";
    case send:
      return name.name.empty() ? "send" : name.name;
    case receive:
      return name.name.empty() ? "recv" : name.name;
    case collective:
      return name.name;
    case first_contact:
      return "first contact";
    case batch:
      return name.name.empty() ? "batch" : name.name;
    case wait:
      return name.name.empty() ? "wait" : name.name;
    case free:
      return "free";
  }
  UNREACHABLE();
}

// What follows the noun.
std::string object_of(const TaskName& name, Quote quote) {
  using Form = TaskName::Form;
  switch (name.form) {
    case Form::kernel:
      return " " + quote(name.name);
    case Form::feed:
      return " with " + quote(name.name);
    case Form::fetch:
      return " of " + quote(name.name);
    case Form::send:
      return fmt::format(" to {}", index(name.peer));
    case Form::receive:
      return name.peer == none<Rank> ? " from any rank" : fmt::format(" from {}", index(name.peer));
    case Form::first_contact:
      return name.peer == none<Rank> ? " with all ranks" : fmt::format(" with {}", index(name.peer));
    default:
      return {};
  }
}

std::string task_text(const TaskName& name, Quote quote) {
  if (goes_by_label(name)) return quote(*name.label);
  if (name.form == TaskName::Form::graph_operator) return quote(name.name);
  std::string text = noun_of(name) + object_of(name, quote);
  if (name.group) text += " in " + quote(*name.group);
  if (name.tag != 0) text += fmt::format(" with tag {}", name.tag);
  return name.label ? text + " at " + quote(*name.label) : text;
}

}  // namespace

std::string text_of(const TaskName& name) { return task_text(name, ticked); }

std::string bare_text_of(const TaskName& name) {
  if (name.form == TaskName::Form::kernel && !name.label) return name.name;
  return task_text(name, printable);
}

std::string text_again(const TaskName& name) {
  const bool has_own_name = goes_by_label(name) || name.form == TaskName::Form::graph_operator;
  return has_own_name ? text_of(name) : "that " + noun_of(name);
}

std::string text_of(const Mention& mention) {
  return fmt::format("rank {}'s {}", index(mention.rank()), text_without_rank(mention));
}

std::string text_without_rank(const Mention& mention) {
  std::string where;
  const auto add = [&](std::string_view noun, std::uint32_t number) {
    where += fmt::format("{}{} {}", where.empty() ? " (" : ", ", noun, number);
  };
  if (!mention.name.label) where = " (" + line_text(mention.place);
  if (mention.step) add("step", *mention.step);
  if (mention.act) add("act", *mention.act);
  return text_of(mention.name) + where + (where.empty() ? "" : ")");
}

std::string text_of(const LaneName& lane) {
  if (!lane.kind) return "on no lane";
  const std::string name = lane.name.empty() ? "" : ticked(lane.name);
  switch (*lane.kind) {
    case LaneKind::host:
      return lane.name.empty() ? "on the host" : "on the host, in " + printable(lane.name);
    case LaneKind::stream:
      return lane.name.starts_with("stream ") ? "on " + printable(lane.name) : "on stream " + name;
    case LaneKind::queue:
      return "in group " + name;
    case LaneKind::allocator:
      return "in the allocator";
  }
  UNREACHABLE();
}

std::string text_of(const BufferName& buffer) {
  using enum BufferName::Form;
  switch (buffer.form) {
    case by_meaning:
      return "the buffer for " + text_of(Meaning{buffer.name, buffer.microbatch});
    case by_variable:
      return ticked(buffer.name);
    case by_input:
      return "the input " + ticked(buffer.name);
    case by_task:
      return "a buffer of " + ticked(buffer.name);
    case by_place:
      return fmt::format("the buffer made on line {}", buffer.place.location.line);
    case tensor_by_place:
      return "the tensor made " + origin_text(buffer.place);
    case some_tensor:
      return "a tensor";
  }
  UNREACHABLE();
}

std::string text_of(const Meaning& meaning) {
  return meaning.microbatch ? fmt::format("{} for micro-batch {}", meaning.name, *meaning.microbatch)
                            : meaning.name;
}

std::string text_of(const StackFrame& frame) {
  constexpr std::string_view packages = "-packages/";
  const std::size_t folder = frame.file.rfind(packages);
  const std::string place = file_and_line(
      printable(folder == std::string_view::npos ? frame.file : frame.file.substr(folder + packages.size())),
      frame.line);
  return frame.function.empty() ? place : fmt::format("{} ({})", ticked(frame.function), place);
}

std::string origin_text(const Place& place) {
  const std::optional<StackFrame> below = library_frame_of(place.stack);
  return fmt::format("at {}{}", file_and_line(printable(place.source->path()), place.location.line),
                     below ? " in " + text_of(*below) : "");
}

std::string binary_size_text(std::uint64_t bytes) {
  constexpr std::array<std::string_view, 4> units{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return counted(bytes, "byte");
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.2f} {}", size, units.at(unit));
}

std::string text_of(const Formula& formula) { return "`" + formula.notation + "`"; }

std::string ranks_that(const std::vector<Rank>& ranks, std::string_view one_does, std::string_view many_do) {
  const bool is_one = std::ranges::adjacent_find(ranks, std::not_equal_to{}) == ranks.end();
  return fmt::format("{} {}", ranks_text(ranks), is_one ? one_does : many_do);
}

Label label_on(const Mention& mention, std::string text) {
  return {mention.place, std::move(text), mention.subject};
}

}  // namespace rehearse::detail
