#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "record/mpi/invocation.h"

namespace rehearse::detail::mpi_layer {

// A source or a destination, and a tag. Either may be a wildcard.
struct Address {
  int peer = MPI_PROC_NULL;
  int tag = 0;

  // Whether one message could have both.
  bool meets(const Address& other) const {
    return (peer == other.peer || peer == MPI_ANY_SOURCE || other.peer == MPI_ANY_SOURCE) &&
           (tag == other.tag || tag == MPI_ANY_TAG || other.tag == MPI_ANY_TAG);
  }
};

struct Membership {
  std::vector<int> ranks;  // In the world.
  // The positions that this process can name: all, or those of the other side.
  int first_peer = 0;
  int peers = 0;
};

// A communicator within the world. It outlives the program's handle while a request needs it. The log has an
// inter-communicator as one group of both sides, so a peer's number there is its position.
struct Communicator {
  // A message that a probe has found and no receive has taken.
  struct Probed {
    std::uint32_t thread;
    Address address;
  };

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int size() const { return membership.peers; }
  bool is_inter() const { return size() < std::ssize(membership.ranks); }
  bool has(int peer) const { return peer >= 0 && peer < size(); }
  std::uint32_t position_of(int peer) const {
    return static_cast<std::uint32_t>(membership.first_peer + peer);
  }
  int peer_at(std::uint32_t position) const { return static_cast<int>(position) - membership.first_peer; }
  Envelope envelope(const Address& address) const;

  MPI_Comm handle = MPI_COMM_NULL;
  OwnGroupId group = none<OwnGroupId>;
  int rank = 0;  // This process's position.
  Membership membership;
  std::string key;
  // Every member counts what is made from it alike, so they agree on new keys without a message.
  std::uint64_t children = 0;
  std::map<std::uint64_t, std::uint64_t> children_of_subgroups;
  std::vector<Probed> probed;
  bool is_freed = false;
};

using CommunicatorPointer = std::shared_ptr<Communicator>;

void declare_first_communicators();
// Null for one that is not followed, or is no communicator.
CommunicatorPointer find_communicator(MPI_Comm handle);
const Communicator& world();
bool is_valid_tag(int tag);

// Duplicates for the layer's own calls. They return their errors.
MPI_Comm own_self();
MPI_Comm own_world();

// Logs a collective call that makes or frees something, and moves no data.
RequestId log_making(OwnGroupId group, Flow flow, bool is_blocking);
// Another group of the same members, whose collectives match only each other.
OwnGroupId declare_twin_group(Communicator& parent);

Outcome make_communicator(MPI_Comm parent, Flow flow, MPI_Comm* made, const std::function<int()>& make);
Outcome make_communicator_of_group(MPI_Comm parent, MPI_Group group, int tag, MPI_Comm* made);
Outcome make_inter_communicator(MPI_Comm own_side, MPI_Comm* made, const std::function<int()>& make);
Outcome start_duplicating(MPI_Comm parent, MPI_Comm* made, MPI_Request* request,
                          const std::function<int(MPI_Request*)>& start);
Outcome free_communicator(MPI_Comm* handle);
// Receives the messages that have come and that nobody has asked for. MPICH crashes if it ends with a long
// one.
void discard_unreceived_messages();
// Before the real MPI frees it.
void forget_communicator(MPI_Comm handle);

}  // namespace rehearse::detail::mpi_layer
