#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/limits.h"
#include "base/stack.h"
#include "record/log/decode.h"
#include "record/log/log_file.h"

namespace rehearse::detail::call_log {

// These are the same on every rank.
enum class StringId : std::uint32_t {};
enum class LineId : std::uint32_t {};

struct SourceLine {
  StringId file;
  std::uint32_t number;
  StringId text;

  auto operator<=>(const SourceLine&) const = default;
};

struct JobGroup {
  std::string name;  // No other group has it.
  Backend backend;
  std::vector<Rank> members;
};

// How a process reaches a communicator's member on one of its further GPUs.
struct Relay {
  Rank rank = none<Rank>;        // The further one.
  GroupId link = none<GroupId>;  // It has just the two, and serves this communicator alone.
};

// What a log has declared so far, and what the current rank's ids stand for. Whatever takes a record or one
// of its ids throws `BadRecord` if that is wrong.
class Declarations {
 public:
  // The first group is the world, as in a plan. `path` is the place of whatever has no stack.
  Declarations(const Header& header, std::string_view path, const Limits& limits);

  void begin_rank(Rank rank);
  void add(const Text& text);
  void add(const Frame& frame);
  void add(const GroupDeclaration& group);
  void add(const Stream& stream);
  void add(const Allocation& allocation);
  void add(const Layout& layout);
  void add(const FurtherRanks& further);
  void add(const NextGroupOnGpu& next) {
    next_gpu_ = next.gpu;
    calls_nccl_itself_ = true;
  }

  const Header& header() const { return header_; }
  // Whether the program does, and not a framework.
  bool calls_nccl_itself() const { return calls_nccl_itself_; }
  const Table<GroupId, JobGroup>& groups() const { return groups_; }
  // Printable, and on one line.
  const std::string& operator[](StringId id) const { return *strings_[id]; }
  const SourceLine& operator[](LineId id) const { return lines_[id]; }

  // None stands for the empty text.
  StringId string_of(TextId id) const { return id == none<TextId> ? empty : entry(texts_, id, "text"); }
  // The innermost line of the user's own, or else of a library, or else the innermost that is known.
  LineId line_of(FrameId stack) const {
    return stack == none<FrameId> ? no_line : entry(frames_, stack, "frame").line;
  }
  StackId stack_of(FrameId stack) const {
    return stack == none<FrameId> ? none<StackId> : entry(frames_, stack, "frame").stack;
  }
  LineId line_of(StackId stack) const { return stack == none<StackId> ? no_line : stack_lines_[stack].line; }
  StackTable stack_table() const;
  GroupId group_of(OwnGroupId id) const { return entry(own_groups_, id, "group").group; }
  // Null if the rank itself is the member.
  const Relay* relay_of(OwnGroupId id) const {
    const Relay& relay = entry(own_groups_, id, "group").relay;
    return relay.rank == none<Rank> ? nullptr : &relay;
  }
  Rank member_in(OwnGroupId id) const { return relay_of(id) ? relay_of(id)->rank : rank_; }
  const std::vector<FurtherRanks::Gpu>& further_ranks() const { return further_; }
  StringId name_of(StreamId id) const { return id == none<StreamId> ? main_ : entry(streams_, id, "stream"); }
  const Allocation& allocation(AllocationId id) const { return entry(allocations_, id, "allocation"); }
  const Layout& layout(LayoutId id) const { return entry(layouts_, id, "layout"); }

  // " at train.py:7", or nothing without a stack.
  std::string at(StackId stack) const;

 private:
  static constexpr StringId empty{0};
  static constexpr LineId no_line{0};

  // The line that a report points at, and whose it is.
  struct StackLine {
    LineId line = no_line;
    FrameOwner owner = FrameOwner::plumbing;
  };
  struct OwnGroup {
    GroupId group;
    Relay relay;
  };
  struct OwnFrame {
    LineId line;
    StackId stack;
  };

  template <class Id, class T>
  static const T& entry(const Table<Id, T>& table, Id id, std::string_view noun) {
    if (!table.has(id)) refuse_undeclared(noun);
    return table[id];
  }
  [[noreturn]] static void refuse_undeclared(std::string_view noun);

  StringId intern(std::string text);
  LineId intern(const SourceLine& line);
  GroupId intern(const GroupDeclaration& group);
  Relay relay_to_next_gpu();
  StackId add_stack(const Frame& frame);
  std::vector<Rank> members_of(const GroupDeclaration& group);
  void keep(std::uint64_t bytes);
  void count_declaration();

  Header header_;
  Limits limits_;
  std::uint64_t kept_bytes_ = 0;
  std::map<std::string, StringId> string_ids_;
  Table<StringId, const std::string*> strings_;
  StringId main_{};
  std::map<SourceLine, LineId> line_ids_;
  Table<LineId, SourceLine> lines_;
  std::map<StringId, std::uint32_t> last_lines_;  // By file.
  // By caller, file, function, line and whether it is the user's.
  std::map<std::tuple<StackId, StringId, StringId, std::uint32_t, bool>, StackId> stack_ids_;
  Table<StackId, StackTable::Entry> stacks_;
  Table<StackId, StackLine> stack_lines_;
  Table<GroupId, JobGroup> groups_;
  // By key. The first spares each member the work of listing all the others.
  std::map<std::tuple<StringId, Backend, std::vector<RankRun>>, GroupId> groups_by_runs_;
  std::map<std::pair<StringId, std::vector<Rank>>, GroupId> groups_by_members_;
  bool has_world_ = false;
  bool calls_nccl_itself_ = false;
  std::vector<FurtherRanks::Gpu> further_;

  Rank rank_{};
  std::uint64_t declared_ = 0;
  Table<TextId, StringId> texts_;
  Table<FrameId, OwnFrame> frames_;
  Table<OwnGroupId, OwnGroup> own_groups_;
  std::optional<std::uint32_t> next_gpu_;
  Table<StreamId, StringId> streams_;
  std::set<StringId> stream_names_;
  Table<AllocationId, Allocation> allocations_;
  Table<LayoutId, Layout> layouts_;
};

// Far beyond any memory, and small enough that no size in bytes can overflow.
constexpr std::uint64_t most_elements = std::uint64_t{1} << 50U;

// A recorder's text as a report may show it.
std::string one_line(std::string_view text);

}  // namespace rehearse::detail::call_log
