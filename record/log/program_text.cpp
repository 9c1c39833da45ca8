#include "record/log/program_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "plan/plan_builder.h"
#include "record/log/validate.h"

namespace rehearse::detail::call_log {
namespace {

// Python's keywords, and what the program itself calls or is given.
constexpr std::string_view reserved_words =
    " False None True and as assert async await break class continue def del elif else except finally for "
    "from"
    " global if import in is lambda nonlocal not or pass raise return try while with yield rank world at "
    "zeros"
    " strided joined compute wait record record_stream stream synchronize free batch send isend recv irecv"
    " barrier broadcast reduce gather scatter all_reduce all_gather all_to_all reduce_scatter stop_early"
    " make_group on_host switch_thread hand_over after_gap ";

bool can_be_variable(const std::string& name) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0) return false;
  const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const bool is_like_ours = stem != name && (stem == "h" || stem == "memory" || stem == "tensor");
  return std::ranges::all_of(name, is_letter) && !is_like_ours &&
         reserved_words.find(" " + name + " ") == std::string_view::npos;
}

std::string zeros_text(std::uint64_t count, DType dtype) {
  return fmt::format("zeros({}, \"{}\")", count, name_of(dtype));
}

std::string call_text(std::string_view function, const std::vector<std::string>& arguments) {
  return fmt::format("{}({})", function, fmt::join(arguments, ", "));
}

std::string handle_name(HandleId handle) { return fmt::format("h{}", index(handle)); }

std::string assigned(HandleId handle, const std::string& expression) {
  return handle == none<HandleId> ? expression : handle_name(handle) + " = " + expression;
}

void append_all(std::vector<std::string>& items, const std::vector<std::string>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

}  // namespace

std::string quoted_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return quoted + '"';
}

void ProgramWriter::begin_rank(Rank rank) {
  own_ = {.rank = rank, .stream = declared_.name_of(none<StreamId>)};
}

void ProgramWriter::on(const MessageCall& messages, HandleId handle) {
  const bool blocks = handle == none<HandleId>;
  std::vector<const Operand*> operands;
  operands.reserve(messages.transfers.size());
  for (const Transfer& transfer : messages.transfers) operands.push_back(&transfer.operand);
  const std::vector<std::string> buffers = arguments_for(operands, messages.call);
  const std::vector<std::string> keywords = call_keywords(messages.call, messages.is_batch && !blocks);
  if (messages.is_batch)
    write(
        fmt::format("with {}{}:", call_text("batch", keywords), blocks ? "" : " as " + handle_name(handle)));
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const Transfer& transfer = messages.transfers[i];
    std::vector<std::string> arguments{buffers[i],
                                       std::to_string(index(member(messages.call, transfer.peer)))};
    if (transfer.tag != 0) arguments.push_back(fmt::format("tag={}", transfer.tag));
    const std::string function = transfer.direction == Direction::send ? "send" : "recv";
    if (messages.is_batch) {
      write("    " + call_text("i" + function, arguments));
      continue;
    }
    append_all(arguments, keywords);
    write(assigned(handle, call_text((blocks ? "" : "i") + function, arguments)));
  }
}

void ProgramWriter::on(const CollectiveCall& collective, HandleId handle) {
  const Pattern pattern = collective.pattern;
  std::vector<const Operand*> operands;
  if (pattern != Pattern::barrier) operands.push_back(collective.input ? &*collective.input : nullptr);
  if (pattern != Pattern::barrier && !works_in_place(pattern))
    operands.push_back(collective.output ? &*collective.output : nullptr);
  std::vector<std::string> arguments =
      arguments_for(operands, collective.call, pattern == Pattern::all_to_all);
  std::ranges::reverse(arguments);  // A script gives the output first.
  if (has_root(pattern)) arguments.push_back(std::to_string(index(member(collective.call, collective.root))));
  if (collective.reduction != Reduction::sum)
    arguments.push_back(fmt::format("op=\"{}\"", name_of(collective.reduction)));
  if (const std::span splits(collective.splits); !splits.empty()) {
    arguments.push_back(fmt::format("splits=[{}]", fmt::join(splits.first(splits.size() / 2), ", ")));
    arguments.push_back(fmt::format("out_splits=[{}]", fmt::join(splits.last(splits.size() / 2), ", ")));
  }
  append_all(arguments, call_keywords(collective.call, handle != none<HandleId>));
  write(assigned(handle, call_text(name_of(pattern), arguments)));
}

void ProgramWriter::on(const KernelLaunch& kernel) {
  const auto& [reads, writes] = kernel.accesses;
  std::vector<const Operand*> operands;
  operands.reserve(reads.size() + writes.size());
  for (const Operand& operand : reads) operands.push_back(&operand);
  for (const Operand& operand : writes) operands.push_back(&operand);
  std::vector<std::string> arguments = arguments_for(
      operands,
      {.stack = kernel.stack, .stream = kernel.stream, .is_on_host = kernel.processor != Processor::device});
  const std::string outputs = fmt::format("{}", fmt::join(std::span(arguments).last(writes.size()), ", "));
  arguments.resize(reads.size());
  arguments.insert(arguments.begin(), quoted_text(declared_[declared_.string_of(kernel.name)]));
  arguments.push_back("out=" + (writes.empty()       ? zeros_text(0, DType::u8)
                                : writes.size() == 1 ? outputs
                                                     : "[" + outputs + "]"));
  write(call_text("compute", arguments));
  // Only if the scenario is checked under NCCL's rules does this wait for anything.
  if (kernel.processor == Processor::host_for_value && !has_streams(declared_.header().backend))
    write("synchronize(record())");
}

void ProgramWriter::on(const EventRecord& event, HandleId handle) {
  select(event.stream);
  write(assigned(handle, "record()"));
}

void ProgramWriter::on(const StreamWait& wait) {
  select(wait.stream);
  move_to(wait.stack);
  write(call_text("wait", {handle_name(wait.handle)}));
}

void ProgramWriter::on(const HostWait& wait) {
  move_to(wait.stack);
  std::vector<std::string> arguments;
  if (wait.handle != none<HandleId>) arguments.push_back(handle_name(wait.handle));
  if (wait.is_transient) arguments.emplace_back("transient=True");
  write(call_text("synchronize", arguments));
}

void ProgramWriter::on(const RecordStream& use) {
  write(call_text("record_stream",
                  {mention(use.allocation), quoted_text(declared_[declared_.name_of(use.stream)])}));
}

void ProgramWriter::on(const Deallocation& deallocation) {
  const std::string memory = mention(deallocation.allocation);
  move_to(deallocation.stack);
  write(call_text("free", {memory}));
}

void ProgramWriter::on(const GroupMaking& making) {
  move_to(making.stack);
  write(call_text("make_group",
                  {"parent=" + quoted_text(declared_.groups()[declared_.group_of(making.parent)].name)}));
}

void ProgramWriter::on(const Thread& thread) { write(fmt::format("switch_thread({})", thread.number)); }

void ProgramWriter::on(const HandOver& /*hand_over*/, HandleId handle) {
  write(assigned(handle, "hand_over()"));
}

void ProgramWriter::on_gap() {
  if (!std::exchange(own_.has_gap, true)) write("after_gap()");
}

void ProgramWriter::end_rank(bool /*has_finished*/) {
  for (const auto& [id, memory] : own_.memory) {
    // On another stream the line is in a block, which must not be left empty.
    if (memory.mentions > 1 || memory.without_view.empty() || own_.lines[memory.line].starts_with(' '))
      continue;
    own_.lines[memory.line].clear();
    own_.lines[memory.line_of_whole_view] = memory.without_view;
  }
  std::erase(own_.lines, "");
  if (shares_.empty() || shares_.back().lines != own_.lines) shares_.push_back({0, std::move(own_.lines)});
  shares_.back().end = index(own_.rank) + 1;
}

// Returns its position.
std::size_t ProgramWriter::write(const std::string& statement) {
  own_.lines.push_back(own_.indent + statement);
  return own_.lines.size() - 1;
}

// A statement must follow.
void ProgramWriter::select(StreamId stream, bool is_on_host) {
  const bool needs_the_host = is_on_host && has_streams(declared_.header().backend);
  const StringId name = needs_the_host ? none<StringId> : declared_.name_of(stream);
  if (std::exchange(own_.stream, name) == name) return;
  own_.indent.clear();
  if (name == declared_.name_of(none<StreamId>)) return;
  write(needs_the_host ? "with on_host():" : fmt::format("with stream({}):", quoted_text(declared_[name])));
  own_.indent = "    ";
}

void ProgramWriter::move_to(FrameId stack) {
  const LineId id = declared_.line_of(stack);
  if (std::exchange(own_.line, id) == id) return;
  const SourceLine& line = declared_[id];
  std::vector<std::string> arguments{quoted_text(declared_[line.file]), std::to_string(line.number)};
  if (!declared_[line.text].empty() && own_.quoted_lines.insert(id).second)
    arguments.push_back(quoted_text(declared_[line.text]));
  write(call_text("at", arguments));
}

// Makes it first if need be, which may change the stream and the line.
std::string ProgramWriter::mention(AllocationId allocation) {
  std::string name = fmt::format("memory{}", index(allocation));
  Memory& memory = own_.memory[allocation];
  if (memory.mentions++ > 0) return name;
  const auto& [stack, stream, bytes] = declared_.allocation(allocation);
  select(stream);
  move_to(stack);
  memory.line = write(name + " = " + zeros_text(bytes, DType::u8));
  return name;
}

// Makes the operands, and goes to the call's stream and line. A null one is `None`.
std::vector<std::string> ProgramWriter::arguments_for(const std::vector<const Operand*>& operands,
                                                      const Call& call, bool last_stands_apart) {
  std::vector<std::string> arguments;
  std::set<std::string> taken;  // By the call's other operands.
  for (const Operand* const& operand : operands) {
    if (!operand || operand->ranges.empty()) {
      arguments.push_back(operand ? zeros_text(operand->count, operand->dtype) : "None");
      continue;
    }
    const ViewId view = own_.views.id_of(*operand, last_stands_apart && &operand == &operands.back());
    if (!own_.variables.has(view)) own_.variables.add(declared_[declared_.string_of(operand->name)]);
    std::string& variable = own_.variables[view];
    if (!can_be_variable(variable) || (taken.contains(variable) && own_.holders[variable] != view))
      variable = fmt::format("tensor{}", index(view));
    const auto [holder, is_new] = own_.holders.try_emplace(variable, view);
    if (is_new || std::exchange(holder->second, view) != view) bind(view, *operand, call.stack);
    taken.insert(variable);
    arguments.push_back(variable);
  }
  select(call.stream, call.is_on_host);
  move_to(call.stack);
  return arguments;
}

void ProgramWriter::bind(ViewId view, const Operand& operand, FrameId stack) {
  const std::string target = own_.variables[view] + " = ";
  const std::string text = view_text(operand);
  move_to(stack);
  const std::size_t line = write(target + text);
  const Range& range = operand.ranges[0];
  if (operand.ranges.size() > 1 || range.count > 1 ||
      range.length < declared_.allocation(range.allocation).bytes)
    return;
  own_.memory[range.allocation].line_of_whole_view = line;
  own_.memory[range.allocation].without_view =
      own_.indent + target + zeros_text(operand.count, operand.dtype);
}

std::string ProgramWriter::view_text(const Operand& operand) {
  const bool is_aligned = std::ranges::all_of(operand.ranges, [&](const Range& range) {
    return (range.offset | range.length | range.stride) % bytes_of(operand.dtype) == 0;
  });
  const DType dtype = is_aligned ? operand.dtype : DType::u8;
  const std::uint64_t size = bytes_of(dtype);
  std::vector<std::string> parts;
  for (const Range& range : operand.ranges) {
    const std::string axes = range.count == 1 ? fmt::format("[{}], [1]", range.length / size)
                                              : fmt::format("[{}, {}], [{}, 1]", range.count,
                                                            range.length / size, range.stride / size);
    parts.push_back(fmt::format("strided({}, {}, {}, \"{}\")", mention(range.allocation), axes,
                                range.offset / size, name_of(dtype)));
  }
  // A log does not say whether a call's ranges are one tensor or a list, and only a list may have gaps.
  const bool is_contiguous = parts.size() == 1 && operand.ranges[0].count == 1;
  std::string whole = is_contiguous ? parts[0] : call_text("joined", parts);
  if (is_aligned) return whole;
  return fmt::format("joined(strided({}, [{}], [1], 0, \"{}\"))", whole, operand.count,
                     name_of(operand.dtype));
}

std::vector<std::string> ProgramWriter::call_keywords(const Call& call, bool says_async) const {
  std::vector<std::string> keywords;
  if (const GroupId group = declared_.group_of(call.group); group != PlanBuilder::world)
    keywords.push_back("group=" + quoted_text(declared_.groups()[group].name));
  if (says_async) keywords.emplace_back("async_op=True");
  return keywords;
}

Rank ProgramWriter::member(const Call& call, std::uint32_t position) const {
  return declared_.groups()[declared_.group_of(call.group)].members[position];
}

}  // namespace rehearse::detail::call_log
