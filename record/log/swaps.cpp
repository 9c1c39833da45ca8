#include "record/log/swaps.h"

#include <algorithm>
#include <array>
#include <set>

#include "checker/describer.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"
#include "record/log/validate.h"

namespace rehearse::detail::call_log {

class Swaps::Search {
 public:
  Search(const Swaps& swaps, const Plan& plan)
      : declared_(swaps.declared_),
        prepared_(plan),
        pairing_(prepared_.pairing),
        ends_(pairing_.parties().size()) {
    for (const End& end : swaps.ends_) {
      const ActId act = prepared_.acts.id(end.rank, end.task, 0);
      if (plan.ranks[end.rank].is_trusted(end.task))
        ends_[id_at<PartyId>(pairing_.parties_of(act).first + end.part)] = &end;
    }
  }

  std::vector<Finding> run() && {
    std::map<LinkId, std::vector<MeetingId>> links;
    std::set<LinkId> out_of_step;
    for (const MeetingId meeting : pairing_.meetings()) {
      const LinkId link = pairing_.link_of(meeting);
      if (!pairs_rightly(meeting)) out_of_step.insert(link);
      if (!out_of_step.contains(link) && ends_[pairing_.members_of(meeting)[0]])
        links[link].push_back(meeting);
    }
    // Where a call is missing or differs, that is the finding, and earlier ones may only have slipped.
    for (const auto& [link, meetings] : links) {
      if (!out_of_step.contains(link)) search(meetings);
    }
    return std::move(findings_);
  }

 private:
  using Clue = causes::SwappedCalls::Clue;
  // Two ranks' calls that pair.
  struct Pair {
    PartyId a;
    PartyId b;
  };
  using Mark = std::uint32_t;
  static constexpr Mark no_mark = std::numeric_limits<Mark>::max();  // As the index of any id that is none.

  bool pairs_rightly(MeetingId meeting) const {
    const std::span<const PartyId> members = pairing_.members_of(meeting);
    const End* first = ends_[members[0]];
    return pairing_.is_complete(meeting) && std::ranges::all_of(members, [&](PartyId party) {
             const End* own = ends_[party];
             return own && first ? own->signature == first->signature : own == first;
           });
  }

  // Each member is held against the first, and against its neighbour in case the first runs other code.
  void search(const std::vector<MeetingId>& meetings) {
    const std::size_t size = pairing_.members_of(meetings[0]).size();
    for (std::size_t member = 1; member < size; ++member) {
      for (const std::size_t model : std::set<std::size_t>{0, member - 1}) {
        std::vector<Pair> pairs;
        pairs.reserve(meetings.size());
        for (const MeetingId meeting : meetings)
          pairs.push_back({pairing_.members_of(meeting)[model], pairing_.members_of(meeting)[member]});
        if (search_by_marks(pairs) || search_by_order(pairs)) break;
      }
    }
  }

  Mark mark_of(PartyId party, Clue clue) const {
    const End& end = *ends_[party];
    if (clue == Clue::meaning) return index(end.meaning);
    if (pairing_.message_of(party)) return no_mark;  // A send and its receive share no code.
    if (clue == Clue::line) return index(outline_of(prepared_.plan, pairing_.site_of(party)));
    return clue == Clue::variable ? index(end.variable) : index(end.tensor.site);
  }

  bool search_by_marks(const std::vector<Pair>& pairs) {
    return std::ranges::any_of(std::array{Clue::meaning, Clue::line, Clue::variable, Clue::making},
                               [&](Clue clue) { return search_by(clue, pairs); });
  }

  // At `i` one rank has what the other has at `j`, and the other what the one has at `k`.
  bool search_by(Clue clue, const std::vector<Pair>& pairs) {
    std::map<Mark, std::vector<std::size_t>> of_a;
    std::map<Mark, std::vector<std::size_t>> of_b;
    std::vector<std::size_t> unlike;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const Mark a = mark_of(pairs[i].a, clue);
      const Mark b = mark_of(pairs[i].b, clue);
      if (a == b) continue;
      of_a[a].push_back(i);
      of_b[b].push_back(i);
      if (a != no_mark && b != no_mark) unlike.push_back(i);
    }
    for (const std::size_t i : unlike) {
      const Mark a = mark_of(pairs[i].a, clue);
      const Mark b = mark_of(pairs[i].b, clue);
      if (of_a[a].size() != of_b[a].size() || of_a[b].size() != of_b[b].size()) continue;
      const auto j = std::ranges::upper_bound(of_b[a], i);
      const auto k = std::ranges::upper_bound(of_a[b], i);
      if (j == of_b[a].end() || k == of_a[b].end()) continue;
      const Pair later{pairs[*k].a, pairs[*j].b};
      if (!may_be_swapped(pairs[i], later) || (clue != Clue::meaning && is_excused(clue, pairs[i], later)))
        continue;
      report(clue, pairs[i]);
      return true;
    }
    return false;
  }

  // For tensors that one line has made, and that one line passes on.
  bool search_by_order(const std::vector<Pair>& pairs) {
    std::map<std::tuple<std::uint64_t, SiteId, Mark, Signature>, std::vector<Pair>> loops;
    for (const Pair& pair : pairs) {
      const End& a = *ends_[pair.a];
      if (mark_of(pair.a, Clue::making) != no_mark && a.tensor.site == ends_[pair.b]->tensor.site)
        loops[{a.steps, a.tensor.site, mark_of(pair.a, Clue::line), a.signature}].push_back(pair);
    }
    for (auto& [key, loop] : loops) {
      std::ranges::stable_sort(loop, {}, [&](const Pair& pair) { return birth_of(pair.a); });
      for (std::size_t i = 1; i < loop.size(); ++i) {
        if (birth_of(loop[i - 1].a) == birth_of(loop[i].a) || birth_of(loop[i - 1].b) <= birth_of(loop[i].b))
          continue;
        const bool is_reversed = ends_[loop[i].a]->time < ends_[loop[i - 1].a]->time;
        const Pair& first = loop[is_reversed ? i : i - 1];
        const Pair& later = loop[is_reversed ? i - 1 : i];
        if (!may_be_swapped(first, later) || !were_ready(first, later) ||
            is_excused(Clue::order, first, later))
          continue;
        report(Clue::order, first);
        return true;
      }
    }
    return false;
  }

  std::pair<Time, std::uint64_t> birth_of(PartyId party) const {
    return {ends_[party]->tensor.made, ends_[party]->offset};
  }

  // Whether it holds of each rank's first and later call.
  bool on_both(const Pair& first, const Pair& later, const auto& holds) const {
    return holds(*ends_[first.a], *ends_[later.a]) && holds(*ends_[first.b], *ends_[later.b]);
  }

  bool may_be_swapped(const Pair& first, const Pair& later) const {
    return on_both(first, later, [](const End& one, const End& two) {
      return one.signature == two.signature && one.steps == two.steps;
    });
  }

  // Otherwise the tensors are buffers, which get their contents just before each call.
  bool were_ready(const Pair& first, const Pair& later) const {
    return on_both(first, later, [](const End& one, const End& two) {
      return two.tensor.site != none<SiteId> && two.tensor.filled < one.time;
    });
  }

  bool is_excused(Clue clue, const Pair& first, const Pair& later) const {
    const End& a = *ends_[first.a];
    const End& b = *ends_[first.b];
    if (a.meaning != none<StringId> && a.meaning == b.meaning) return true;
    if (call_name_of(prepared_.plan.stack_of(pairing_.site_of(first.a))) == "barrier") return true;
    // Ranks that take turns give zeros when it is not theirs.
    if (!on_both(first, later,
                 [](const End& one, const End& two) { return !one.tensor.is_blank && !two.tensor.is_blank; }))
      return true;
    if (clue == Clue::order) return false;
    if (takes_turns(clue, first, later)) return true;
    // One rank's first tensor may only have skipped a line, such as one that pads it.
    if (clue == Clue::making)
      return !on_both(first, later,
                      [](const End& one, const End& two) { return one.remade > two.tensor.made; });
    return pair_the_same_tensors(first, later);
  }

  // Two lines may send one buffer of a library, such as DDP's bucket, or tensors that pair as they were made.
  bool pair_the_same_tensors(const Pair& first, const Pair& later) const {
    const auto site = [&](PartyId party) { return ends_[party]->tensor.site; };
    if (site(first.a) == none<SiteId> || site(first.a) != site(first.b) || site(later.a) != site(later.b))
      return false;
    if (birth_of(first.a) == birth_of(later.a)) return ends_[first.a]->variable == none<StringId>;
    return were_ready(first, later) &&
           (birth_of(first.a) < birth_of(later.a)) == (birth_of(first.b) < birth_of(later.b));
  }

  // In a larger group: one member does one thing and all others another, and then it is the next one's turn.
  bool takes_turns(Clue clue, const Pair& first, const Pair& later) const {
    const auto is_alone = [&](PartyId party, Mark others) {
      const std::span<const PartyId> members = pairing_.members_of(pairing_.meeting_of(party));
      return members.size() > 2 && std::ranges::all_of(members, [&](PartyId member) {
               return member == party || mark_of(member, clue) == others;
             });
    };
    const Mark a = mark_of(first.a, clue);
    const Mark b = mark_of(first.b, clue);
    return (is_alone(first.a, b) && is_alone(later.b, b)) || (is_alone(first.b, a) && is_alone(later.a, a));
  }

  void report(Clue clue, const Pair& first) {
    const auto side_of = [&](PartyId party) {
      const End& end = *ends_[party];
      causes::SwappedCalls::Side side{Describer(prepared_).mention(party)};
      if (clue == Clue::meaning || clue == Clue::variable)
        side.tensor = declared_[clue == Clue::meaning ? end.meaning : end.variable];
      if (end.tensor.site != none<SiteId>) side.made = prepared_.plan.place_of(end.tensor.site);
      return side;
    };
    const std::vector ranks{pairing_.rank_of(first.a), pairing_.rank_of(first.b)};
    findings_.push_back({.kind = Kind::wrong_value,
                         .cause = because(causes::SwappedCalls{clue, side_of(first.a), side_of(first.b)}),
                         .ranks = ranks,
                         .culprits = ranks});
  }

  const Declarations& declared_;
  PreparedPlan prepared_;
  const Pairing& pairing_;
  Table<PartyId, const End*> ends_;
  std::vector<Finding> findings_;
};

void Swaps::add(const Placement& placement, SiteId site) {
  const Address start{placement.allocation, placement.offset};
  auto& tensors = own_.tensors;
  auto first = tensors.lower_bound(start);
  if (tensor_at({placement.allocation, placement.offset})) first = std::prev(tensors.upper_bound(start));
  tensors.erase(first, tensors.lower_bound({placement.allocation, placement.offset + placement.length}));
  const Time now = ++own_.time;
  tensors[start] = {placement.length, site, now, now, true};
  if (const auto waiting = own_.unremade.extract(site)) {
    for (const std::size_t position : waiting.mapped()) ends_[position].remade = now;
  }
}

void Swaps::add(const KernelLaunch& kernel) {
  const std::string& name = declared_[declared_.string_of(kernel.name)];
  const bool is_zero = name == "zero_";
  const bool fills = is_zero || name == "fill_" || name.starts_with("copy");
  for (const Operand& operand : kernel.accesses.writes) note_writing(operand, fills, is_zero);
}

void Swaps::add(const TensorRole& meaning) {
  own_.meanings[{meaning.range.allocation, meaning.range.offset}] = declared_.string_of(meaning.text);
}

void Swaps::add(const MessageCall& messages, TaskId task) {
  for (std::uint32_t part = 0; part < messages.transfers.size(); ++part) {
    const Transfer& transfer = messages.transfers[part];
    const Operand& operand = transfer.operand;
    const End end =
        end_of(task, part, {Pattern::barrier, Reduction::sum, 0, operand.dtype, operand.count}, operand);
    if (task != none<TaskId>) ends_.push_back(end);
    if (transfer.direction == Direction::receive) note_writing(operand, true, false);
  }
  own_.meanings.clear();
}

void Swaps::add(const CollectiveCall& collective, TaskId task) {
  const Pattern pattern = collective.pattern;
  const std::optional<Operand>& operand = pattern == Pattern::scatter ? collective.output : collective.input;
  if (operand && task != none<TaskId>) {
    const std::uint64_t count = pattern == Pattern::all_to_all ? 0 : operand->count;
    End end =
        end_of(task, 0, {pattern, collective.reduction, collective.root, operand->dtype, count}, *operand);
    if (pattern == Pattern::broadcast || pattern == Pattern::scatter) end.tensor.is_blank = false;
    own_.unremade[end.tensor.site].push_back(ends_.size());
    ends_.push_back(end);
  }
  if (collective.output) note_writing(*collective.output, true, false);
  if (collective.input && works_in_place(pattern)) note_writing(*collective.input, false, false);
  own_.meanings.clear();
}

std::vector<Finding> Swaps::findings(const Plan& plan) const { return Search(*this, plan).run(); }

Swaps::Tensor* Swaps::tensor_at(const Range& range) {
  auto found = own_.tensors.upper_bound({range.allocation, range.offset});
  if (found == own_.tensors.begin()) return nullptr;
  auto& [start, tensor] = *--found;
  return start.first == range.allocation && range.offset - start.second < tensor.length ? &tensor : nullptr;
}

void Swaps::note_writing(const Operand& operand, bool fills, bool is_zero) {
  Tensor* tensor = operand.ranges.empty() ? nullptr : tensor_at(operand.ranges[0]);
  if (!tensor) return;
  if (fills || tensor->is_blank) tensor->filled = ++own_.time;
  tensor->is_blank = is_zero && (tensor->is_blank || operand.ranges[0].length == tensor->length);
}

Swaps::End Swaps::end_of(TaskId task, std::uint32_t part, const Signature& signature,
                         const Operand& operand) {
  End end{own_.rank, task, part, signature, ++own_.time, own_.steps};
  if (operand.name != none<TextId>) end.variable = declared_.string_of(operand.name);
  if (operand.ranges.empty()) return end;
  const Range& range = operand.ranges[0];
  end.offset = range.offset;
  if (const Tensor* tensor = tensor_at(range)) end.tensor = *tensor;
  const auto meaning = own_.meanings.find({range.allocation, range.offset});
  if (meaning != own_.meanings.end()) end.meaning = meaning->second;
  return end;
}

}  // namespace rehearse::detail::call_log
