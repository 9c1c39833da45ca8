#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "checker/values/contents.h"
#include "runtime/data/collective_result.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// Works out what each buffer of a compiled plan holds, by following it back through rearrangements, messages
// and collectives to an input or to a kernel that claims a node.
class Provenance {
 public:
  Provenance(const PreparedPlan& prepared, const Graph& graph);

  // Null where the plan does something that cannot be followed, such as a kernel with no claim.
  const Contents* contents_of(Rank rank, BufferId buffer);
  // What a task writes. For a variable's buffer that is its next value, and `contents_of` its current one.
  std::optional<Contents> written_by(Rank rank, TaskId task, BufferId buffer);
  // The shape of one box of a node that a message or an all-reduce brings into this buffer of another shape.
  // Null if there is none. Such calls pair without a mismatch if their counts agree.
  const Shape* other_shape_in(Rank rank, BufferId buffer);
  // None unless exactly one task writes the buffer.
  TaskId writer_of(Rank rank, BufferId buffer) const { return writers_[rank][buffer].task; }
  bool has_several_writers(Rank rank, BufferId buffer) const { return writers_[rank][buffer].is_shared; }

  NodeId input_named(std::string_view name) const;
  // `held` of the node, with all of its addends.
  Patch whole_value(NodeId node, const Box& held) const;
  // The claim that the first kernel for a node makes, which all others must repeat. Null if there is none.
  const Claim* claim_on(NodeId node) const { return claims_[node]; }
  // Whether the claim's node exists and its layouts have the right form. Nothing else is true of one that
  // fails.
  bool is_well_formed(const Claim& claim, Rank rank) const;

 private:
  struct Writer {
    TaskId task = none<TaskId>;
    bool is_shared = false;
  };

  // For `CollectiveResults`. Parts lie along axis 0, and nothing is known of a value that does not split so.
  struct Boxes {
    struct Filled {
      Shape shape;
      Contents contents;
    };
    using Value = std::optional<Filled>;

    Value given_by(PartyId party) const;
    static Value cut(const Value& whole, const Cut& cut);
    static Value stack(std::span<const Value> parts);
    static Value reduce(Reduction reduction, std::span<const Value> parts);

    static bool have_one_shape(std::span<const Value> parts);

    Provenance& provenance;
  };

  std::optional<Contents> derive(Rank rank, BufferId buffer);
  std::optional<Contents> input_contents(InputId input, const Buffer& buffer) const;
  std::optional<Contents> claimed_contents(const Claim& claim, Rank rank) const;
  std::optional<Contents> rearranged(Rank rank, const Task& task, const Rearrange& how);
  bool is_steady(PartyId party);
  bool is_agreed(MeetingId meeting);
  std::optional<Contents> received(PartyId party);
  std::optional<Contents> collected(PartyId party);
  const Contents* given_by(PartyId party, const Shape& shape);

  const PreparedPlan& prepared_;
  const Plan& plan_;
  const Graph& graph_;
  Table<NodeId, NodeId>
      sources_;  // The node whose value each has: a move is its operand, and inputs of one name are one.
  Table<NodeId, const Claim*> claims_;
  std::map<std::string_view, NodeId> inputs_;
  Table<Rank, Table<BufferId, Writer>> writers_;
  std::map<std::pair<Rank, BufferId>, std::optional<Contents>> known_;
  CollectiveResults<Boxes> results_;
  std::unordered_map<MeetingId, bool> steady_;
  std::unordered_map<MeetingId, bool> agreed_;
  std::uint32_t depth_ = 0;
};

// Which of a node's addends the rank at `position` holds, and how many there are.
std::int64_t addend_at(const Layout& layout, const Shape& mesh, std::size_t position);
std::int64_t addend_count(const Layout& layout, const Shape& mesh);

}  // namespace rehearse::detail
