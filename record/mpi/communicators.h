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

// An intra-communicator within the world. It outlives the program's handle while a request needs it.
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

  int size() const { return static_cast<int>(members.size()); }
  bool has(int peer) const { return peer >= 0 && peer < size(); }
  Envelope envelope(const Address& address) const;

  MPI_Comm handle = MPI_COMM_NULL;
  OwnGroupId group = none<OwnGroupId>;
  int rank = 0;
  std::vector<int> members;  // Their ranks in the world.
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
Outcome start_duplicating(MPI_Comm parent, MPI_Comm* made, MPI_Request* request,
                          const std::function<int(MPI_Request*)>& start);
Outcome free_communicator(MPI_Comm* handle);
// Before the real MPI frees it.
void forget_communicator(MPI_Comm handle);

}  // namespace rehearse::detail::mpi_layer
