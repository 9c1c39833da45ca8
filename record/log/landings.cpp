#include "record/log/landings.h"

#include <algorithm>
#include <set>

#include "checker/describer.h"
#include "checker/properties/divergence.h"
#include "checker/properties/paired_calls.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail::call_log {
namespace {

// What a layout says once axes of size 1 and gaps in memory are left aside.
struct Arrangement {
  explicit Arrangement(const Layout& layout) {
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < layout.sizes.size(); ++axis) {
      if (layout.sizes[axis] != 1) axes.push_back(axis);
    }
    std::ranges::reverse(axes);
    // For each axis, how far one step goes in the order of the indices.
    std::map<std::size_t, std::uint64_t> steps;
    std::uint64_t step = 1;
    for (const std::size_t axis : axes) {
      steps[axis] = step;
      cuts.insert(step *= layout.sizes[axis]);
    }
    std::ranges::reverse(axes);
    std::ranges::stable_sort(axes, std::greater{}, [&](std::size_t axis) { return layout.strides[axis]; });
    for (const std::size_t axis : axes) {
      const std::uint64_t size = layout.sizes[axis];
      if (order.empty() || order.back().second != size * steps[axis]) order.emplace_back(1, 0);
      order.back() = {order.back().first * size, steps[axis]};
    }
  }

  bool is_flattening_of(const Arrangement& other) const { return std::ranges::includes(other.cuts, cuts); }

  std::set<std::uint64_t> cuts;  // How many elements the last axis has, the last two, and so on.
  // From the outermost axis in memory to the innermost: its size and its step. Axes that could be one are
  // one.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> order;
};

// An empty tensor has no elements to misplace, and an expanded one has no order in memory.
bool places_its_elements(const Layout& layout) {
  for (std::size_t axis = 0; axis < layout.sizes.size(); ++axis) {
    if (layout.sizes[axis] == 0 || (layout.sizes[axis] > 1 && layout.strides[axis] == 0)) return false;
  }
  return true;
}

}  // namespace

class Landings::Search {
 public:
  Search(const Landings& landings, const Plan& plan)
      : landings_(landings), prepared_(plan), pairing_(prepared_.pairing), ends_(pairing_.parties().size()) {
    for (const End& end : landings.ends_) {
      const ActId act = prepared_.acts.id(end.rank, end.call, 0);
      ends_[id_at<PartyId>(pairing_.parties_of(act).first + end.part)] = &end;
    }
    for (const Layout& form : landings.forms_) arrangements_.add(Arrangement(form));
  }

  std::vector<Finding> run() && {
    std::set<LinkId> out_of_step;
    for (const MeetingId meeting : pairing_.meetings()) {
      const LinkId link = pairing_.link_of(meeting);
      if (out_of_step.contains(link)) continue;
      const std::span<const PartyId> members = pairing_.members_of(meeting);
      if (!std::ranges::all_of(members, [&](PartyId party) { return pairs_rightly(party, members[0]); }) ||
          has_stray_barrier(members)) {
        out_of_step.insert(link);
      } else if (members.size() > 1 && !compare_tags(members)) {
        compare_layouts(members);
      }
    }
    return std::move(findings_);
  }

 private:
  // Else it is a mismatch or lies beyond a gap, and what pairs after it means nothing.
  bool pairs_rightly(PartyId party, PartyId first) const {
    const auto carried = [&](PartyId own) {
      const Collective* collective = pairing_.collective_of(own);
      const bool is_even = collective && collective->pattern != Pattern::all_to_all;
      const BufferId buffer = !collective ? pairing_.message_of(own)->buffer
                              : is_even   ? common_buffer(*collective)
                                          : none<BufferId>;
      return std::pair(collective ? collective->pattern : Pattern::barrier,
                       buffer == none<BufferId>
                           ? none<TypeId>
                           : prepared_.plan.ranks[pairing_.rank_of(own)].buffers[buffer].type);
    };
    const Act act = prepared_.acts[pairing_.act_of(party)];
    return prepared_.plan.ranks[act.rank].is_trusted(act.task) && carried(party) == carried(first);
  }

  bool has_stray_barrier(std::span<const PartyId> members) {
    const auto called = [&](PartyId party) {
      return call_name_of(prepared_.plan.stack_of(pairing_.site_of(party)));
    };
    const auto barrier = std::ranges::find(members, "barrier", called);
    if (barrier == members.end()) return false;
    const auto sum = std::ranges::find(members, "all_reduce", called);
    if (sum == members.end()) return false;
    std::vector<PairedCall> calls;
    for (const PartyId party : members) {
      const BufferId buffer = pairing_.buffer_given_by(party);
      CallSignature signature{.operation = "barrier"};
      if (called(party) != "barrier" && buffer != none<BufferId>) {
        const TensorType& type = prepared_.plan.type_of(pairing_.rank_of(party), buffer);
        signature = {"all_reduce", type.count(), std::string(name_of(type.dtype))};
      }
      calls.push_back({pairing_.rank_of(party), signature});
    }
    std::optional<Finding> finding =
        disagreement_among(calls, [&](std::size_t call) { return mention(members[call]); });
    if (!finding) return false;
    lead_with_divergence(prepared_, *barrier, pairing_.rank_of(*sum), *finding);
    findings_.push_back(*std::move(finding));
    return true;
  }

  std::uint32_t tag_of(PartyId party) const { return ends_[party] ? ends_[party]->tag : 0; }
  FormId form_of(PartyId party) const { return ends_[party] ? ends_[party]->form : none<FormId>; }

  // Returns whether they differ.
  bool compare_tags(std::span<const PartyId> members) {
    const Message* first = pairing_.message_of(members[0]);
    if (!first || tag_of(members[0]) == tag_of(members[1])) return false;
    const bool first_sends = first->direction == Direction::send;
    const PartyId send = members[first_sends ? 0 : 1];
    const PartyId receive = members[first_sends ? 1 : 0];
    if (is_new(receive, send))
      report(because(causes::IgnoredTags{mention(receive), tag_of(receive), mention(send), tag_of(send)}),
             receive, send);
    return true;
  }

  // With the one that has the most axes, since two that differ can have one flattening.
  void compare_layouts(std::span<const PartyId> members) {
    const PartyId model = *std::ranges::max_element(members, {}, [&](PartyId party) {
      return form_of(party) == none<FormId> ? 0 : 1 + arrangements_[form_of(party)].cuts.size();
    });
    for (const PartyId party : members) {
      if (form_of(party) == none<FormId> || form_of(party) == form_of(model)) continue;
      const Arrangement& own = arrangements_[form_of(party)];
      const Arrangement& other = arrangements_[form_of(model)];
      const bool differ_in_order = own.order != other.order;
      if ((!differ_in_order && own.is_flattening_of(other)) || !is_new(model, party)) continue;
      report(because(causes::UnlikeLayouts{end_at(model), end_at(party), differ_in_order}), model, party);
    }
  }

  causes::UnlikeLayouts::End end_at(PartyId party) const {
    const Layout& layout = landings_.forms_[form_of(party)];
    return {mention(party), layout.sizes, layout.strides};
  }

  Mention mention(PartyId party) const { return Describer(prepared_).mention(party); }

  bool is_new(PartyId a, PartyId b) {
    return reported_
        .emplace(pairing_.rank_of(a), pairing_.site_of(a), pairing_.rank_of(b), pairing_.site_of(b))
        .second;
  }

  void report(std::shared_ptr<const Cause> cause, PartyId a, PartyId b) {
    const std::vector ranks{pairing_.rank_of(a), pairing_.rank_of(b)};
    findings_.push_back(
        {.kind = Kind::wrong_value, .cause = std::move(cause), .ranks = ranks, .culprits = ranks});
  }

  const Landings& landings_;
  PreparedPlan prepared_;
  const Pairing& pairing_;
  Table<PartyId, const End*> ends_;
  Table<FormId, Arrangement> arrangements_;
  std::set<std::tuple<Rank, SiteId, Rank, SiteId>> reported_;
  std::vector<Finding> findings_;
};

void Landings::add(Rank rank, TaskId call, std::uint32_t part, std::uint32_t ignored_tag,
                   const Layout* layout) {
  FormId form = none<FormId>;
  if (layout && places_its_elements(*layout)) {
    const auto [known, is_new] = form_ids_.try_emplace({layout->sizes, layout->strides});
    if (is_new) known->second = forms_.add(*layout);
    form = known->second;
    may_differ_ = may_differ_ || layout->sizes.size() > 1;
  }
  may_differ_ = may_differ_ || ignored_tag != 0;
  if (form != none<FormId> || ignored_tag != 0) ends_.push_back({rank, call, part, ignored_tag, form});
}

std::vector<Finding> Landings::findings(const Plan& plan) const {
  const bool has_barrier = std::ranges::count(plan.recording->stack_table->texts, "barrier") > 0;
  return may_differ_ || has_barrier ? Search(*this, plan).run() : std::vector<Finding>();
}

}  // namespace rehearse::detail::call_log
