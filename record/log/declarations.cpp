#include "record/log/declarations.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/place_text.h"
#include "base/text.h"
#include "plan/quoted_lines.h"
#include "record/log/frames.h"

namespace rehearse::detail::call_log {
namespace {

bool holds_rank(const RankRun& run, Rank rank) {
  const std::int64_t distance = std::int64_t{index(rank)} - run.first;
  return distance % run.step == 0 && distance / run.step >= 0 && distance / run.step < run.count;
}

std::string as_identifier(std::string title) {
  std::ranges::replace_if(
      title, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return title.empty() ? "group" : title;
}

}  // namespace

std::string one_line(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace_if(
      spaced, [](char c) { return c == '\t' || c == '\n' || c == '\r'; }, ' ');
  return printable(spaced);
}

Declarations::Declarations(const Header& header, std::string_view path, const Limits& limits)
    : header_(header), limits_(limits) {
  intern(std::string());
  main_ = intern(std::string("main"));
  lines_.add({intern(one_line(path)), 1, empty});
  std::vector<Rank>& everyone = groups_[groups_.add({"world", header.backend})].members;
  for (const Rank rank : IdRange<Rank>{0, header.ranks}) everyone.push_back(rank);
}

void Declarations::begin_rank(Rank rank) {
  rank_ = rank;
  declared_ = 0;
  texts_ = {};
  frames_ = {};
  own_groups_ = {};
  next_gpu_.reset();
  streams_ = {};
  stream_names_ = {};
  allocations_ = {};
  layouts_ = {};
}

void Declarations::add(const Text& text) {
  count_declaration();
  texts_.add(intern(one_line(text.text)));
}

void Declarations::add(const Frame& frame) {
  count_declaration();
  string_of(frame.source);
  const auto [known, is_new] = stack_ids_.try_emplace(
      {stack_of(frame.caller), string_of(frame.file), string_of(frame.function), frame.line, frame.is_users});
  if (is_new) known->second = add_stack(frame);
  frames_.add({line_of(known->second), known->second});
}

StackId Declarations::add_stack(const Frame& frame) {
  keep(sizeof(StackTable::Entry) + sizeof(*stack_ids_.begin()));
  SourceLine line{string_of(frame.file), frame.line, string_of(frame.source)};
  const std::string& file = (*this)[line.file];
  const bool is_address = line.number == 0 && is_code_address(file);
  const bool is_known =
      is_address || (line.file != empty && line.number >= 1 && line.number <= QuotedLines::most_lines);
  const StringId function = string_of(frame.function);
  const FrameOwner owner = !is_known        ? FrameOwner::plumbing
                           : frame.is_users ? FrameOwner::user
                                            : owner_of_library_file(file);
  const auto id = id_at<StackId>(stacks_.size());
  const StackId caller = stack_of(frame.caller);

  StackTable::Entry own{caller, index(line.file), index(function), frame.line, owner, id};
  if (owner == FrameOwner::plumbing) {
    const StackTable::Entry outer = caller == none<StackId> ? StackTable::Entry{} : stacks_[caller];
    own.outline = outer.outline;
    own.call =
        outer.call == none<StackId> && is_call_of_communication(file, (*this)[function]) ? id : outer.call;
  }
  // Reports take each address for a file of its own, which has no lines.
  if (is_address && function != empty) line.file = intern(fmt::format("{} in {}", file, (*this)[function]));
  const StackLine outer_line = caller == none<StackId> ? StackLine{} : stack_lines_[caller];
  stack_lines_.add(is_known && owner <= outer_line.owner ? StackLine{intern(line), owner} : outer_line);
  return stacks_.add(own);
}

StackTable Declarations::stack_table() const {
  StackTable table{.entries = stacks_};
  for (const std::string* text : strings_) table.texts.push_back(*text);
  return table;
}

void Declarations::add(const GroupDeclaration& group) {
  count_declaration();
  string_of(group.title);
  if (has_streams(group.backend) && !has_streams(header_.backend))
    throw BadRecord("a group is NCCL's, but the log's first line names a backend without streams");
  const auto [known, is_new] =
      groups_by_runs_.try_emplace({string_of(group.key), group.backend, group.members});
  if (is_new) known->second = intern(group);
  const Relay relay = has_streams(group.backend) ? relay_to_next_gpu() : Relay{};
  const Rank member = relay.rank == none<Rank> ? rank_ : relay.rank;
  if (std::ranges::none_of(group.members, [&](const RankRun& run) { return holds_rank(run, member); }))
    throw BadRecord("the rank is not a member of the group that it declares");
  own_groups_.add({known->second, relay});
}

Relay Declarations::relay_to_next_gpu() {
  if (!next_gpu_) return {};
  const FurtherRanks::Gpu gpu{index(rank_), *std::exchange(next_gpu_, std::nullopt)};
  const auto found = std::ranges::equal_range(further_, gpu);
  if (found.empty()) return {};
  const auto further =
      id_at<Rank>(header_.ranks + static_cast<std::size_t>(found.begin() - further_.begin()));
  keep(sizeof(JobGroup));
  return {further, groups_.add({fmt::format("link_{}", groups_.size()), Backend::nccl, {rank_, further}})};
}

void Declarations::add(const FurtherRanks& further) {
  const std::vector<FurtherRanks::Gpu>& gpus = further.gpus;
  if (!has_streams(header_.backend) || gpus.empty() || gpus.back().rank >= header_.ranks ||
      std::ranges::adjacent_find(gpus, std::greater_equal()) != gpus.end())
    throw BadRecord("its GPUs are not those of the log's ranks, in their order");
  if (header_.ranks + gpus.size() > limits_.ranks.most)
    throw BadRecord(limits_.ranks.refusal("the number of ranks and their further GPUs"));
  further_ = gpus;
  std::vector<Rank>& everyone = groups_[PlanBuilder::world].members;
  for (const Rank rank : IdRange<Rank>{header_.ranks, header_.ranks + gpus.size()}) everyone.push_back(rank);
}

void Declarations::add(const Stream& stream) {
  count_declaration();
  if (!stream_names_.insert(string_of(stream.name)).second) throw BadRecord("two streams have one name");
  streams_.add(string_of(stream.name));
}

void Declarations::add(const Allocation& allocation) {
  count_declaration();
  line_of(allocation.stack);
  name_of(allocation.stream);
  if (allocation.bytes > most_elements) throw BadRecord("an allocation has more than 2**50 bytes");
  allocations_.add(allocation);
}

void Declarations::add(const Layout& layout) {
  count_declaration();
  if (layout.sizes.size() != layout.strides.size()) throw BadRecord("a layout needs a stride for each axis");
  keep(2 * sizeof(std::uint64_t) * layout.sizes.size());
  layouts_.add(layout);
}

std::string Declarations::at(StackId stack) const {
  const LineId line = line_of(stack);
  return line == no_line ? "" : " at " + file_and_line((*this)[lines_[line].file], lines_[line].number);
}

void Declarations::refuse_undeclared(std::string_view noun) {
  throw BadRecord(fmt::format("no earlier record declares its {}", noun));
}

StringId Declarations::intern(std::string text) {
  const auto [known, is_new] = string_ids_.try_emplace(std::move(text));
  if (!is_new) return known->second;
  keep(known->first.size() + sizeof(*known));
  return known->second = strings_.add(&known->first);
}

LineId Declarations::intern(const SourceLine& line) {
  const auto [known, is_new] = line_ids_.try_emplace(line);
  if (!is_new) return known->second;
  // A report's copy of a file has all of the lines before this one, though empty.
  std::uint32_t& last = last_lines_[line.file];
  keep(sizeof(*known) + (*this)[line.text].size() +
       (1 + sizeof(std::size_t)) * (std::max(line.number, last) - last));
  last = std::max(line.number, last);
  return known->second = lines_.add(line);
}

GroupId Declarations::intern(const GroupDeclaration& group) {
  const auto [known, is_new] = groups_by_members_.try_emplace({string_of(group.key), members_of(group)});
  if (!is_new) {
    if (groups_[known->second].backend != group.backend)
      throw BadRecord("another member has given the group another backend");
    return known->second;
  }
  const std::vector<Rank>& members = known->first.second;
  const std::string& title = (*this)[string_of(group.title)];
  const JobGroup& world = groups_[PlanBuilder::world];
  if (!has_world_ && title == world.name && group.backend == world.backend && members == world.members) {
    has_world_ = true;
    return known->second = PlanBuilder::world;
  }
  keep(title.size());
  // Beside streams, the plan's own world has NCCL's rules.
  constexpr std::string_view mpis_world = "MPI_COMM_WORLD";
  const bool is_mpis_world = title == world.name && group.backend == Backend::mpi &&
                             has_streams(world.backend) &&
                             std::ranges::count(groups_, mpis_world, &JobGroup::name) == 0;
  std::string name =
      is_mpis_world ? std::string(mpis_world) : fmt::format("{}_{}", as_identifier(title), groups_.size());
  return known->second = groups_.add({std::move(name), group.backend, members});
}

std::vector<Rank> Declarations::members_of(const GroupDeclaration& group) {
  const std::int64_t ranks = header_.ranks + (has_streams(group.backend) ? std::ssize(further_) : 0);
  std::vector<Rank> members;
  for (const RankRun& run : group.members) {
    if (run.count == 0 || run.step == 0 || run.step < -ranks || run.step > ranks)
      throw BadRecord("a run of a group's members has an impossible count or step");
    if (std::ssize(members) + run.count > ranks) throw BadRecord("a group has more members than the job");
    keep(sizeof(RankRun) + 2 * sizeof(Rank) * run.count);
    for (std::int64_t i = 0, member = run.first; i < run.count; ++i, member += run.step) {
      if (member < 0 || member >= ranks)
        throw BadRecord(fmt::format("a group has rank {}, but the ranks are 0 to {}", member, ranks - 1));
      members.push_back(id_at<Rank>(static_cast<std::size_t>(member)));
    }
  }
  std::vector<Rank> sorted = members;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    throw BadRecord(fmt::format("a group has rank {} twice", index(*twice)));
  return members;
}

void Declarations::keep(std::uint64_t bytes) {
  kept_bytes_ += bytes;
  if (kept_bytes_ > limits_.file_bytes.most)
    throw BadRecord(limits_.file_bytes.refusal("the size of the log's texts and groups"));
}

void Declarations::count_declaration() {
  if (++declared_ > limits_.tasks.most)
    throw BadRecord(limits_.tasks.refusal("the number of the rank's allocations, frames and texts"));
}

}  // namespace rehearse::detail::call_log
