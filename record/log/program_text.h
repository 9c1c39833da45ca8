#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "record/log/reader.h"
#include "record/log/views.h"

namespace rehearse::detail::call_log {

// In double quotes, which YAML and a script read alike if the text is printable.
std::string quoted_text(std::string_view text);

// Writes each rank's actions as a rank program that lowers to the same tasks as the log does.
class ProgramWriter final : public Listener {
 public:
  // Consecutive ranks that have the same program.
  struct Share {
    std::uint32_t end;  // The rank after the last.
    std::vector<std::string> lines;
  };

  explicit ProgramWriter(const Declarations& declared) : declared_(declared) {}

  void begin_rank(Rank rank) override;
  void on(const MessageCall& messages, HandleId handle) override;
  void on(const CollectiveCall& collective, HandleId handle) override;
  void on(const EventRecord& event, HandleId handle) override;
  void on(const KernelLaunch& kernel) override;
  void on(const StreamWait& wait) override;
  void on(const HostWait& wait) override;
  void on(const RecordStream& use) override;
  void on(const Deallocation& deallocation) override;
  void on(const GroupMaking& making) override;
  void on(const Thread& thread) override;
  void on(const HandOver& hand_over, HandleId handle) override;
  void on(const FurtherRanks& /*further*/) override { refuse_program(); }
  void on(const GroupStarting& /*starting*/, HandleId /*handle*/) override { refuse_program(); }
  void on(const UnknownKernel& /*kernel*/) override { refuse_program(); }
  void on_gap() override;
  void end_rank(bool has_finished) override;

  const std::vector<Share>& shares() const { return shares_; }

 private:
  [[noreturn]] static void refuse_program() {
    throw BadRecord("a scenario cannot hold this call of a compiled program");
  }

  // An allocation that is only ever seen whole, through one view, needs no view.
  struct Memory {
    std::size_t line = 0;  // That makes it.
    std::size_t mentions = 0;
    std::size_t line_of_whole_view = 0;
    std::string without_view;  // What that line could be.
  };
  struct OnRank {
    Rank rank{};
    std::vector<std::string> lines;
    std::string indent;
    StringId stream{};  // None for the host.
    bool has_gap = false;
    LineId line = none<LineId>;
    std::set<LineId> quoted_lines;
    std::map<AllocationId, Memory> memory;
    Views views;
    Table<ViewId, std::string> variables;
    std::map<std::string, ViewId> holders;  // Which view a variable has been given last.
  };

  std::size_t write(const std::string& statement);
  void select(StreamId stream, bool is_on_host = false);
  void move_to(FrameId stack);
  std::string mention(AllocationId allocation);
  std::vector<std::string> arguments_for(const std::vector<const Operand*>& operands, const Call& call,
                                         bool last_stands_apart = false);
  void bind(ViewId view, const Operand& operand, FrameId stack);
  std::string view_text(const Operand& operand);
  std::vector<std::string> call_keywords(const Call& call, bool says_async) const;
  Rank member(const Call& call, std::uint32_t position) const;

  const Declarations& declared_;
  OnRank own_;
  std::vector<Share> shares_;
};

}  // namespace rehearse::detail::call_log
