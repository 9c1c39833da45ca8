#pragma once

#include <functional>
#include <map>
#include <vector>

#include "plan/program_builder.h"
#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// Lowers the calls that one process makes for its further GPUs. Each such GPU is a rank of the plan, so that
// its calls pair and are checked like any other rank's.
//
// That rank has nothing but the calls. Streams, events and memory stay with the process, since its GPUs share
// them. Signals tie the two: the process's thread lets the call begin and is held while it connects, and the
// process's stream lets it run and is held until it ends.
class Relays {
 public:
  using Handle = ProgramBuilder::Handle;

  Relays(PlanBuilder& plan, ProgramBuilder& process, Rank rank)
      : plan_(plan), process_(process), rank_(rank) {}

  // As `ProgramBuilder`'s, with buffers of the process and on its current stream.
  Handle exchange(const Relay& relay, std::vector<MessageRequest> messages, CallOptions options, SiteId site);
  Handle collective(const Relay& relay, CollectiveRequest request, CallOptions options, SiteId site);
  Handle start_making_group(const Relay& relay, GroupId parent, SiteId site);

  // In between, the thread is held for the first uses of all GPUs at once.
  void begin_group() { is_in_group_ = true; }
  void end_group();

  void note_gap();

 private:
  struct Link {
    ProgramBuilder* gpu = nullptr;
    std::uint32_t thread = 0;  // A communicator connects on its own, as NCCL has a thread for each.
    LaneId stream = none<LaneId>;
    Handle latest_call = none<TaskId>;  // Its end, in the process.
  };
  struct Footprint {
    std::string_view name;
    std::vector<BufferId> reads;
    std::vector<BufferId> writes;
  };
  struct Answer {
    Relay relay;
    SiteId site;
  };

  Link& link_of(const Relay& relay);
  BufferId mirror(ProgramBuilder& gpu, BufferId buffer, std::map<BufferId, BufferId>& allocations);
  Handle pass_on(const Relay& relay, Footprint footprint, CallOptions options, SiteId site,
                 const std::function<void(ProgramBuilder& gpu)>& call);
  void on_host(const Relay& relay, SiteId site, const std::function<void(Link& link)>& call);
  Handle take_answer(const Answer& answer, bool is_blocking);

  PlanBuilder& plan_;
  ProgramBuilder& process_;
  Rank rank_;
  std::map<Rank, ProgramBuilder> gpus_;
  std::map<Rank, std::uint32_t> threads_;
  std::map<GroupId, Link> links_;
  std::vector<Answer> awaited_;
  bool is_in_group_ = false;
  bool has_gap_ = false;
};

// Says what the ranks from `first` on stand for.
std::string note_on_further_ranks(std::uint32_t first, std::span<const FurtherRanks::Gpu> gpus);

}  // namespace rehearse::detail::call_log
