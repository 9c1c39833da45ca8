#include "record/mpi/communicators.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/hash.h"
#include "record/mpi/progress.h"
#include "record/mpi/shadow.h"

namespace rehearse::detail::mpi_layer {
namespace {

struct KnownCommunicators {
  std::unordered_map<MPI_Comm, CommunicatorPointer> by_handle;
  CommunicatorPointer world;
  MPI_Group world_group = MPI_GROUP_NULL;
  MPI_Comm own_self = MPI_COMM_NULL;
  MPI_Comm own_world = MPI_COMM_NULL;
  int last_tag = 0;
};

KnownCommunicators& known_communicators() {
  static auto* const known = new KnownCommunicators;
  return *known;
}

std::vector<int> world_ranks_in(MPI_Group group) {
  int size = 0;
  PMPI_Group_size(group, &size);
  std::vector<int> positions(size);
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<int> ranks(size);
  PMPI_Group_translate_ranks(group, size, positions.data(), known_communicators().world_group, ranks.data());
  return ranks;
}

std::vector<int> side_of(MPI_Comm handle, decltype(PMPI_Comm_group) ask) {
  MPI_Group group = MPI_GROUP_NULL;
  ask(handle, &group);
  std::vector<int> ranks = world_ranks_in(group);
  PMPI_Group_free(&group);
  return ranks;
}

Membership membership_of(std::vector<int> ranks) {
  const auto size = static_cast<int>(ranks.size());
  return {std::move(ranks), 0, size};
}

Membership members_of(MPI_Comm handle) {
  std::vector<int> own = side_of(handle, PMPI_Comm_group);
  int is_inter = 0;
  PMPI_Comm_test_inter(handle, &is_inter);
  if (is_inter == 0) return membership_of(std::move(own));
  const std::vector<int> others = side_of(handle, PMPI_Comm_remote_group);
  // Both sides must list the members alike.
  const int first_peer = own < others ? static_cast<int>(own.size()) : 0;
  own.insert(own.begin() + first_peer, others.begin(), others.end());
  return {std::move(own), first_peer, static_cast<int>(others.size())};
}

bool is_within_world(const Membership& members) {
  return std::ranges::find(members.ranks, MPI_UNDEFINED) == members.ranks.end();
}

// For what only its own members make, who count it by themselves.
std::string counted_suffix(Communicator& parent, const Membership& members, int tag) {
  const std::uint64_t subgroup =
      std::accumulate(members.ranks.begin(), members.ranks.end(), mix(0, tag), mix);
  return "tag" + std::to_string(tag) + '.' + std::to_string(++parent.children_of_subgroups[subgroup]);
}

OwnGroupId declare_group(const std::string& key, const std::vector<int>& members) {
  const TextId text = part().text(key);
  GroupDeclaration record{text, text, Backend::mpi, {}};
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (i > 0) {
      RankRun& run = record.members.back();
      const std::int64_t step = members[i] - members[i - 1];
      if (run.count == 1 || run.step == step) {
        run.step = step;
        ++run.count;
        continue;
      }
    }
    record.members.push_back({static_cast<std::uint32_t>(members[i])});
  }
  return part().declare<OwnGroupId>(record);
}

CommunicatorPointer declare_communicator(std::string key, Membership members) {
  auto made = std::make_shared<Communicator>();
  int world_rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  made->rank = static_cast<int>(std::ranges::find(members.ranks, world_rank) - members.ranks.begin());
  made->group = declare_group(key, members.ranks);
  made->key = std::move(key);
  made->membership = std::move(members);
  return made;
}

void follow_communicator(MPI_Comm handle, const CommunicatorPointer& communicator) {
  communicator->handle = handle;
  known_communicators().by_handle[handle] = communicator;
}

// "world.2.1" is the first that was made from the second that was made from the world.
std::string child_key(const Communicator& parent, const std::string& suffix) {
  constexpr std::size_t longest_stem = 40;
  if (parent.key.size() <= longest_stem) return parent.key + '.' + suffix;
  return std::to_string(std::accumulate(parent.key.begin(), parent.key.end(), std::uint64_t{0}, mix)) + '.' +
         suffix;
}

std::string next_key(Communicator& parent) { return child_key(parent, std::to_string(++parent.children)); }

}  // namespace

Communicator::~Communicator() {
  if (is_freed) REAL(Comm_free)(&handle);
}

Envelope Communicator::envelope(const Address& address) const {
  Envelope found{group, std::nullopt, std::nullopt};
  if (address.peer != MPI_ANY_SOURCE) found.peer = position_of(address.peer);
  if (address.tag != MPI_ANY_TAG) found.tag = static_cast<std::uint32_t>(address.tag);
  return found;
}

void declare_first_communicators() {
  KnownCommunicators& known = known_communicators();
  PMPI_Comm_group(MPI_COMM_WORLD, &known.world_group);
  known.world = declare_communicator("world", members_of(MPI_COMM_WORLD));
  follow_communicator(MPI_COMM_WORLD, known.world);
  REAL(Comm_dup)(MPI_COMM_SELF, &known.own_self);
  REAL(Comm_dup)(MPI_COMM_WORLD, &known.own_world);
  for (MPI_Comm own : {known.own_self, known.own_world}) REAL(Comm_set_errhandler)(own, MPI_ERRORS_RETURN);
  int* last_tag = nullptr;
  int is_set = 0;
  PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&last_tag), &is_set);
  known.last_tag = *last_tag;
}

CommunicatorPointer find_communicator(MPI_Comm handle) {
  const auto& by_handle = known_communicators().by_handle;
  if (const auto known = by_handle.find(handle); known != by_handle.end()) return known->second;
  if (handle != MPI_COMM_SELF) return nullptr;
  // Few programs use it, and the others' logs need no group for each rank.
  follow_communicator(handle, declare_communicator("self", members_of(handle)));
  return by_handle.at(handle);
}

const Communicator& world() { return *known_communicators().world; }

bool is_valid_tag(int tag) { return tag >= 0 && tag <= known_communicators().last_tag; }

MPI_Comm own_self() { return known_communicators().own_self; }

MPI_Comm own_world() { return known_communicators().own_world; }

RequestId log_making(OwnGroupId group, Flow flow, bool is_blocking) {
  MpiCollective record;
  record.call = call_record(is_blocking);
  record.group = group;
  record.flow = flow;
  return part().request(record);
}

OwnGroupId declare_twin_group(Communicator& parent) {
  return declare_group(next_key(parent), parent.membership.ranks);
}

Outcome make_communicator(MPI_Comm parent, Flow flow, MPI_Comm* made, const std::function<int()>& make) {
  const CommunicatorPointer known = find_communicator(parent);
  if (!known || made == nullptr) return std::nullopt;
  std::string key = next_key(*known);
  log_making(known->group, flow, true);
  wait_for_members(parent);
  const int code = call_blocking(make);
  if (code == MPI_SUCCESS && *made != MPI_COMM_NULL)
    follow_communicator(*made, declare_communicator(std::move(key), members_of(*made)));
  return code;
}

Outcome make_communicator_of_group(MPI_Comm parent, MPI_Group group, int tag, MPI_Comm* made) {
  const CommunicatorPointer known = find_communicator(parent);
  if (!known || group == MPI_GROUP_NULL || !is_valid_tag(tag) || made == nullptr) return std::nullopt;
  const auto make = [&] { return REAL(Comm_create_group)(parent, group, tag, made); };
  int position = MPI_UNDEFINED;
  PMPI_Group_rank(group, &position);
  if (position == MPI_UNDEFINED) return make();
  Membership members = membership_of(world_ranks_in(group));
  if (!is_within_world(members)) return std::nullopt;
  // Only the members call, so the new group is its own parent.
  const std::string suffix = counted_suffix(*known, members, tag);
  const CommunicatorPointer child = declare_communicator(child_key(*known, suffix), std::move(members));
  log_making(child->group, Flow::none, true);
  const int code = call_blocking(make);
  if (code == MPI_SUCCESS) follow_communicator(*made, child);
  return code;
}

// The other side is known only afterwards, so the call is a collective of this side and then one of both.
Outcome make_inter_communicator(MPI_Comm own_side, MPI_Comm* made, const std::function<int()>& make) {
  const CommunicatorPointer known = find_communicator(own_side);
  if (!known || made == nullptr) return std::nullopt;
  log_making(known->group, Flow::none, true);
  wait_for_members(own_side);
  const int code = call_blocking(make);
  if (code != MPI_SUCCESS) return code;
  Membership members = members_of(*made);
  if (!is_within_world(members)) {
    part().gap("MPI_Intercomm_create with the processes of another job");
    return code;
  }
  const std::string suffix = counted_suffix(*known_communicators().world, members, 0);
  const CommunicatorPointer child = declare_communicator("inter." + suffix, std::move(members));
  log_making(child->group, Flow::none, true);
  follow_communicator(*made, child);
  return code;
}

Outcome start_duplicating(MPI_Comm parent, MPI_Comm* made, MPI_Request* request,
                          const std::function<int(MPI_Request*)>& start) {
  const CommunicatorPointer known = find_communicator(parent);
  if (!known || made == nullptr || request == nullptr) return std::nullopt;
  Request& started = new_request(Request::Kind::collective, request);
  started.communicator = known;
  started.begin(log_making(known->group, Flow::none, false));
  std::string key = next_key(*known);
  const int code = start(&started.real);
  if (code == MPI_SUCCESS)
    follow_communicator(*made, declare_communicator(std::move(key), known->membership));
  return keep_if_started(started, code, request);
}

Outcome free_communicator(MPI_Comm* handle) {
  if (handle == nullptr || *handle == MPI_COMM_WORLD || *handle == MPI_COMM_SELF) return std::nullopt;
  const CommunicatorPointer known = find_communicator(*handle);
  if (!known) return std::nullopt;
  const RequestId id = log_making(known->group, Flow::none, true);
  if (recorder::forcing().synchronises) {
    Request barrier;
    barrier.communicator = known;
    barrier.begin(id);
    synchronise(barrier);
    wait_for(barrier);
  }
  forget_communicator(*handle);
  if (known.use_count() == 1) {
    const Unlocked unlocked;
    return REAL(Comm_free)(handle);
  }
  known->is_freed = true;
  *handle = MPI_COMM_NULL;
  return MPI_SUCCESS;
}

void discard_unreceived_messages() {
  for (const auto& known : known_communicators().by_handle) {
    for (;;) {
      int has_message = 0;
      MPI_Status status;
      REAL(Iprobe)(MPI_ANY_SOURCE, MPI_ANY_TAG, known.first, &has_message, &status);
      int bytes = MPI_UNDEFINED;
      if (has_message != 0) PMPI_Get_count(&status, MPI_PACKED, &bytes);
      if (bytes == MPI_UNDEFINED) break;
      const Shadow sink(static_cast<std::uint64_t>(bytes));
      REAL(Recv)(sink.data(), bytes, MPI_PACKED, status.MPI_SOURCE, status.MPI_TAG, known.first, &status);
    }
  }
}

void forget_communicator(MPI_Comm handle) { known_communicators().by_handle.erase(handle); }

}  // namespace rehearse::detail::mpi_layer
