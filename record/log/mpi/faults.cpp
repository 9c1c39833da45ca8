#include "record/log/mpi/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "plan/causes/cause.h"

namespace rehearse::detail::call_log::mpi {
namespace {

// A call as a cause names it, but for its place.
struct Caller {
  Rank rank;
  std::string function;
  StackId stack;

  causes::MpiCall placed(const Faults::PlaceOf& place_of) const { return {rank, function, place_of(stack)}; }
};

Finding finding_between(Kind kind, std::shared_ptr<const Cause> cause, Rank a, Rank b) {
  const std::vector ranks = a == b ? std::vector{a} : std::vector{std::min(a, b), std::max(a, b)};
  return {.kind = kind, .cause = std::move(cause), .ranks = ranks, .culprits = ranks};
}

// Null if there is none, or several, as between two neighbours on a small periodic grid.
const Amount* share_for(const std::vector<Attendance::Share>& shares, std::uint32_t peer,
                        std::size_t members) {
  if (shares.size() == 1 && !shares[0].peer) return &shares[0].data;
  if (shares.size() == members && shares[peer].peer == peer) return &shares[peer].data;
  const auto is_peers = [&](const Attendance::Share& share) { return share.peer == peer; };
  return std::ranges::count_if(shares, is_peers) == 1 ? &std::ranges::find_if(shares, is_peers)->data
                                                      : nullptr;
}

}  // namespace

class Faults::Search {
 public:
  Search(Faults& faults, const Declarations& declared)
      : faults_(faults), execution_(faults.execution_), declared_(declared) {}

  void run() {
    std::set<GroupId> out_of_step;
    for (const GatheringId id : execution_.gatherings.ids()) {
      const Gathering& gathering = execution_.gatherings[id];
      if (out_of_step.contains(gathering.group) || !(differ_in_kind(gathering) || differ_in_data(gathering)))
        continue;
      faults_.discords_.insert(id);
      out_of_step.insert(gathering.group);
    }
    for (const CallId call : execution_.calls.ids()) {
      const Request& own = execution_.calls[call];
      if (own.form == Request::Form::receive && own.partner != none<CallId> && !own.is_guessed &&
          own.data.type != none<TypeIndex>)
        compare(own.partner, execution_.calls[own.partner].data, call, own.data);
    }
    for (const Rank rank : execution_.ranks.ids()) find_unfinished(rank);
    for (const Misuse& misuse : execution_.misuses) report(misuse);
  }

 private:
  using Difference = causes::UnlikeCollectives::Difference;

  bool counts(const Attendance& member) const {
    return member.call != none<CallId> && execution_.calls[member.call].is_trusted;
  }

  std::string value_of(const Attendance& member, Difference difference) const {
    if (difference == Difference::root) return fmt::format("root {}", member.root);
    if (difference == Difference::reduction) return declared_[member.reduction];
    // The forms for large counts pair with the others.
    const std::string& function = declared_[execution_.calls[member.call].origin.function];
    return function.substr(0, function.size() - (function.ends_with("_c") ? 2 : 0));
  }

  bool differ_in_kind(const Gathering& gathering) {
    const auto kind_of = [&](const Attendance& member) {
      return std::tuple(execution_.calls[member.call].origin.function, member.root, member.reduction);
    };
    const auto first =
        std::ranges::find_if(gathering.members, [&](const Attendance& member) { return counts(member); });
    if (std::ranges::all_of(gathering.members, [&](const Attendance& member) {
          return !counts(member) || kind_of(member) == kind_of(*first);
        }))
      return false;
    for (const Difference difference : {Difference::operation, Difference::root, Difference::reduction}) {
      std::map<std::string, std::vector<const Attendance*>> camps;
      for (const Attendance& member : gathering.members) {
        if (counts(member)) camps[value_of(member, difference)].push_back(&member);
      }
      if (camps.size() < 2) continue;
      const auto [odd, usual] =
          std::ranges::minmax_element(camps, {}, [](const auto& camp) { return camp.second.size(); });
      const Caller a = caller_of(odd->second[0]->call);
      const Caller b = caller_of(usual->second[0]->call);
      add(a, b,
          [a, b, difference, own = odd->first, other = usual->first,
           position = gathering.position](const PlaceOf& place_of) {
            return finding_between(
                Kind::mismatch,
                because(causes::UnlikeCollectives{
                    difference, {a.placed(place_of), own}, {b.placed(place_of), other}, position}),
                a.rank, b.rank);
          });
      return true;
    }
    return false;
  }

  // Even shares that agree with one member's agree with each other, so those take no pass over all pairs.
  bool differ_in_data(const Gathering& gathering) {
    const std::vector<Attendance>& members = gathering.members;
    const auto differ = [&](std::uint32_t giver, std::uint32_t taker) {
      if (giver >= members.size() || taker >= members.size() || !counts(members[giver]) ||
          !counts(members[taker]))
        return false;
      const Amount* given = share_for(members[giver].gives, taker, members.size());
      const Amount* taken = share_for(members[taker].takes, giver, members.size());
      return given && taken && compare(members[giver].call, *given, members[taker].call, *taken);
    };
    const auto first_with_even = [&](const std::vector<Attendance::Share> Attendance::*shares) {
      const auto is_even = [&](const Attendance& member) {
        return counts(member) && (member.*shares).size() == 1 && !(member.*shares)[0].peer;
      };
      return static_cast<std::uint32_t>(std::ranges::find_if(members, is_even) - members.begin());
    };
    const std::uint32_t giver = first_with_even(&Attendance::gives);
    const std::uint32_t taker = first_with_even(&Attendance::takes);
    for (std::uint32_t own = 0; own < members.size(); ++own) {
      if (std::ranges::any_of(members[own].gives,
                              [&](const auto& share) { return differ(own, share.peer.value_or(taker)); }) ||
          std::ranges::any_of(members[own].takes,
                              [&](const auto& share) { return differ(share.peer.value_or(giver), own); }))
        return true;
    }
    return false;
  }

  // Returns whether they differ by an error. Packed data matches any, by its size. The standard does not
  // allow that of MPI_BYTE, but every library does, and many programs rely on it.
  bool compare(CallId giver, const Amount& given, CallId taker, const Amount& taken) {
    using enum causes::UnlikeData::Difference;
    const Signatures& all = execution_.signatures;
    if (given == taken || !execution_.calls[giver].is_trusted || !execution_.calls[taker].is_trusted)
      return false;
    const bool is_collective = execution_.calls[taker].form == Request::Form::collective;
    const std::optional<std::uint64_t> at = all.first_difference(given, taken);
    const auto either_is = [&](std::string_view name) {
      return all.name_at(given, *at) == name || all.name_at(taken, *at) == name;
    };
    const bool is_typed = at && !either_is("MPI_PACKED") && !either_is("MPI_BYTE");
    const bool is_too_much = all.bytes_of(given) > all.bytes_of(taken);
    const bool is_error =
        is_typed || is_too_much || (is_collective && all.bytes_of(given) < all.bytes_of(taken));
    if (!is_error && (!at || either_is("MPI_PACKED"))) return false;

    const auto end_of = [&](const Amount& amount) {
      return causes::UnlikeData::End{
          {}, all.elements_of(amount), all.bytes_of(amount), at ? all.name_at(amount, *at) : ""};
    };
    const causes::UnlikeData unlike{is_typed || !is_error ? type
                                    : is_too_much         ? too_much
                                                          : too_little,
                                    end_of(given), end_of(taken), at.value_or(0), is_collective};
    const Caller a = caller_of(taker);
    const Caller b = caller_of(giver);
    add(
        a, b,
        [=](const PlaceOf& place_of) {
          causes::UnlikeData cause = unlike;
          cause.taker.call = a.placed(place_of);
          cause.giver.call = b.placed(place_of);
          Finding finding = finding_between(Kind::mismatch, because(std::move(cause)), a.rank, b.rank);
          finding.severity = is_error ? Severity::error : Severity::warning;
          return finding;
        },
        is_error);
    return is_error;
  }

  // Only the end of a later call can tell a rank that a receive which it has freed is complete.
  void find_unfinished(Rank rank) {
    const RankEnd& end = execution_.ranks[rank];
    if (!end.finalize || !end.is_trusted) return;
    std::vector<CallId> freed;
    for (const CallId call : execution_.calls_of(rank)) {
      const Request& own = execution_.calls[call];
      if (own.fate == Request::Fate::open) report_unfinished(call, *end.finalize);
      if (own.fate == Request::Fate::awaited) freed.clear();
      if (own.fate == Request::Fate::freed && own.form == Request::Form::receive) freed.push_back(call);
    }
    for (const CallId call : freed) report_unfinished(call, *end.finalize);
  }

  void report_unfinished(CallId call, StackId finalize) {
    const Caller own = caller_of(call);
    add(own, {own.rank, "", finalize}, [=](const PlaceOf& place_of) {
      return finding_between(Kind::mismatch,
                             because(causes::UnfinishedRequest{own.placed(place_of), place_of(finalize)}),
                             own.rank, own.rank);
    });
  }

  void report(const Misuse& misuse) {
    const Caller user{misuse.rank, declared_[misuse.user.function], misuse.user.stack};
    const Caller request = caller_of(misuse.request);
    add(user, request, [user, request, use = misuse.use](const PlaceOf& place_of) {
      const causes::BufferInFlight cause{id_at<causes::BufferInFlight::Use>(index(use.how)),
                                         user.placed(place_of),
                                         use.is_seen_later,
                                         request.placed(place_of),
                                         use.does_request_write,
                                         use.offset};
      return finding_between(Kind::race, because(cause), user.rank, user.rank);
    });
  }

  Caller caller_of(CallId call) const {
    const Request& own = execution_.calls[call];
    const Origin origin = own.landing.value_or(own.origin);
    return {own.rank, declared_[origin.function], origin.stack};
  }

  void add(const Caller& a, const Caller& b, std::function<Finding(const PlaceOf&)> make,
           bool is_error = true) {
    if (!told_.emplace(a.rank, declared_.line_of(a.stack), declared_.line_of(b.stack), is_error).second)
      return;
    faults_.stacks_.insert(faults_.stacks_.end(), {a.stack, b.stack});
    faults_.makers_.push_back(std::move(make));
  }

  Faults& faults_;
  const Execution& execution_;
  const Declarations& declared_;
  std::set<std::tuple<Rank, LineId, LineId, bool>> told_;
};

Faults::Faults(const Execution& execution, const Declarations& declared) : execution_(execution) {
  Search(*this, declared).run();
}

std::vector<Finding> Faults::findings(const PlaceOf& place_of) const {
  std::vector<Finding> found;
  found.reserve(makers_.size());
  for (const auto& make : makers_) found.push_back(make(place_of));
  return found;
}

}  // namespace rehearse::detail::call_log::mpi
