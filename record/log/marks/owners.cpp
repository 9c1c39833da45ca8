#include "record/log/marks/owners.h"

#include <algorithm>
#include <set>

#include "plan/causes/cause.h"

namespace rehearse::detail::call_log::marks {
namespace {

using Witness = causes::WrongHolding::Witness;
using Holding = std::pair<Rank, std::string_view>;

bool is_transfer(const Entry& entry) { return entry.form == Form::feed || entry.form == Form::fetch; }

bool is_seen_whole(const Plan& plan, Rank rank) {
  return plan.ranks[rank].extent == Extent::whole && plan.ranks[rank].first_after_gap == none<TaskId>;
}

// Each rank's first yes and first no for each name.
std::vector<const Entry*> claims_in(const Marks& marks, const Plan& plan) {
  std::vector<const Entry*> claims;
  std::set<std::pair<Holding, bool>> seen;
  for (const Entry& entry : marks.entries) {
    if (entry.form == Form::holds && entry.is_trusted_in(plan) &&
        seen.emplace(Holding(entry.rank, entry.name), entry.number != 0).second)
      claims.push_back(&entry);
  }
  return claims;
}

Finding wrong_claim(const Entry& claim, const Plan& plan, Witness witness, std::optional<Place> evidence,
                    std::vector<Rank> owners = {}) {
  return {
      .kind = Kind::ownership,
      .cause = because(causes::WrongHolding{claim.rank, claim.name, claim.number != 0, claim.place_in(plan),
                                            witness, std::move(evidence), std::move(owners)}),
      .ranks = {claim.rank},
      .culprits = {claim.rank}};
}

class OwnerJudge {
 public:
  OwnerJudge(const Marks& marks, const Plan& plan, const Reference& reference)
      : marks_(marks), plan_(plan), reference_(reference) {}

  std::vector<Finding> run() && {
    for (const Entry* claim : claims_in(marks_, plan_)) judge_claim(*claim);
    std::map<Reference::Key, std::vector<const Entry*>> uses;
    for (const auto& [key, port] : reference_.ports()) {
      if (key.first != Form::variable) uses[key];
    }
    for (const Entry& entry : marks_.entries) {
      if (!entry.is_trusted_in(plan_)) continue;
      if (entry.is_of_a_step()) steps_.insert(entry.number);
      if (is_transfer(entry)) uses[{entry.form, entry.name}].push_back(&entry);
    }
    for (const auto& [key, entries] : uses) judge_uses(key, entries);
    return std::move(found_);
  }

 private:
  // A feed and a fetch may have one name, and the claim is then right if it is so for either.
  void judge_claim(const Entry& claim) {
    const Reference::Port* refuting = nullptr;
    for (const Form form : {Form::feed, Form::fetch}) {
      const Reference::Port* port = reference_.find(form, claim.name);
      if (!port) continue;
      const bool holds = std::ranges::binary_search(port->owners, claim.rank);
      if (holds == (claim.number != 0) || (holds && !port->is_needed)) return;
      refuting = port;
    }
    explained_.emplace(claim.rank, claim.name);
    found_.push_back(refuting
                         ? wrong_claim(claim, plan_, Witness::reference, refuting->place, refuting->owners)
                         : wrong_claim(claim, plan_, Witness::reference, std::nullopt));
  }

  void judge_uses(const Reference::Key& key, const std::vector<const Entry*>& entries) {
    const Reference::Port* port = reference_.find(key.first, key.second);
    causes::WrongOwners cause{key.first == Form::feed ? Role::feed : Role::fetch, key.second};
    if (port) std::tie(cause.owners, cause.declaration) = std::tie(port->owners, port->place);
    std::map<Rank, std::map<std::uint64_t, std::set<Box>>> parts;
    std::set<Rank> intruders;
    for (const Entry* entry : entries) {
      const bool is_empty = std::ranges::count(entry->box.shape, 0) > 0;
      const bool is_again = !parts[entry->rank][entry->number].insert(entry->box).second && !is_empty;
      if (!is_again && std::ranges::binary_search(cause.owners, entry->rank)) continue;
      if (explained_.contains({entry->rank, key.second})) continue;
      if (intruders.empty()) cause.intrusion = entry->place_in(plan_);
      intruders.insert(entry->rank);
    }
    cause.intruders.assign(intruders.begin(), intruders.end());
    for (const Rank owner : cause.owners) {
      if (port->is_needed && is_seen_whole(plan_, owner) && parts[owner].size() < steps_.size() &&
          !explained_.contains({owner, key.second}))
        cause.omitters.push_back(owner);
    }
    intruders.insert(cause.omitters.begin(), cause.omitters.end());
    if (intruders.empty()) return;
    found_.push_back({.kind = Kind::ownership,
                      .cause = because(cause),
                      .ranks = cause.owners,
                      .culprits = {intruders.begin(), intruders.end()}});
  }

  const Marks& marks_;
  const Plan& plan_;
  const Reference& reference_;
  std::set<std::uint64_t> steps_;
  std::set<Holding> explained_;  // By a wrong claim, of which the rest follows.
  std::vector<Finding> found_;
};

}  // namespace

std::vector<Finding> find_wrong_owners(const Marks& marks, const Plan& plan, const Reference& reference) {
  return OwnerJudge(marks, plan, reference).run();
}

std::vector<Finding> find_unkept_claims(const Marks& marks, const Plan& plan) {
  std::map<Holding, const Entry*> first_uses;
  std::set<std::string_view> marked;  // A runtime need not mark every feed and fetch.
  for (const Entry& entry : marks.entries) {
    if (!is_transfer(entry) || !entry.is_trusted_in(plan)) continue;
    first_uses.try_emplace({entry.rank, entry.name}, &entry);
    marked.insert(entry.name);
  }
  std::vector<Finding> findings;
  for (const Entry* claim : claims_in(marks, plan)) {
    const auto use = first_uses.find({claim->rank, claim->name});
    if (use != first_uses.end() && claim->number == 0)
      findings.push_back(wrong_claim(*claim, plan, Witness::own_marks, use->second->place_in(plan)));
    if (use == first_uses.end() && claim->number != 0 && marked.contains(claim->name) &&
        is_seen_whole(plan, claim->rank))
      findings.push_back(wrong_claim(*claim, plan, Witness::own_marks, std::nullopt));
  }
  return findings;
}

}  // namespace rehearse::detail::call_log::marks
