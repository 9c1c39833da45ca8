#include "record/mpi/patterns.h"

#include <climits>
#include <numeric>

namespace rehearse::detail::mpi_layer::patterns {
namespace {

// A buffer that has a block for each of several peers.
class Blocks {
 public:
  Blocks(Count count, Type type) : count_(count), type_(type) {}
  Blocks(const Integers& counts, const Integers& places, Type type)
      : counts_(&counts), places_(&places), type_(type) {}
  Blocks(const Integers& counts, const Integers& offsets, Types types)
      : counts_(&counts), places_(&offsets), types_(&types) {}

  // Comes before any block is asked for, and returns whether one may be.
  bool are_used(Collective& call, int length) {
    if (counts_ != nullptr && !(call.uses(*counts_, length) && call.uses(*places_, length))) return false;
    if (types_ != nullptr) return call.uses(*types_, length);
    unit_ = call.extent_of(type_);
    return true;
  }
  bool are_equal() const { return counts_ == nullptr; }
  Block operator[](int position) const {
    if (are_equal()) return {count_, type_, position * count_ * unit_};
    return {(*counts_)[position], types_ != nullptr ? (*types_)[position] : type_,
            (*places_)[position] * unit_};
  }

 private:
  const Integers* counts_ = nullptr;
  const Integers* places_ = nullptr;
  const MPI_Datatype** types_ = nullptr;
  Count count_ = 0;
  Type type_ = MPI_DATATYPE_NULL;
  std::int64_t unit_ = 1;
};

// The peer of each block. Some may be MPI_PROC_NULL.
struct Peers {
  std::vector<int> sources;
  std::vector<int> destinations;
  bool is_grid = false;
};

Peers peers_in_grid(MPI_Comm communicator) {
  int dimensions = 0;
  PMPI_Cartdim_get(communicator, &dimensions);
  std::vector<int> both(2 * static_cast<std::size_t>(dimensions));
  for (int i = 0; i < dimensions; ++i) PMPI_Cart_shift(communicator, i, 1, &both[2 * i], &both[2 * i + 1]);
  return {both, both, true};
}

Peers peers_in_graph(MPI_Comm communicator, int rank) {
  int count = 0;
  PMPI_Graph_neighbors_count(communicator, rank, &count);
  std::vector<int> both(count);
  if (count > 0) PMPI_Graph_neighbors(communicator, rank, count, both.data());
  return {both, both};
}

Peers peers_in_distributed_graph(MPI_Comm communicator) {
  int sources = 0;
  int destinations = 0;
  int is_weighted = 0;
  PMPI_Dist_graph_neighbors_count(communicator, &sources, &destinations, &is_weighted);
  // MPI may refuse a null array even if it is empty.
  Peers peers{std::vector<int>(sources + 1), std::vector<int>(destinations + 1)};
  std::vector<int> weights(sources + destinations + 1);
  PMPI_Dist_graph_neighbors(communicator, sources, peers.sources.data(), weights.data(), destinations,
                            peers.destinations.data(), &weights[sources]);
  peers.sources.pop_back();
  peers.destinations.pop_back();
  return peers;
}

Peers peers_of(Collective& call, Among among) {
  if (among == Among::all) {
    std::vector<int> all(call.size());
    std::iota(all.begin(), all.end(), 0);
    return {all, all};
  }
  MPI_Comm communicator = call.communicator()->handle;
  int topology = MPI_UNDEFINED;
  PMPI_Topo_test(communicator, &topology);
  if (topology == MPI_CART) return peers_in_grid(communicator);
  if (topology == MPI_GRAPH) return peers_in_graph(communicator, call.rank());
  if (topology == MPI_DIST_GRAPH) return peers_in_distributed_graph(communicator);
  call.reject();
  return {};
}

int length_of(const std::vector<int>& peers) { return static_cast<int>(peers.size()); }

// The output has a block from each source. That of `kept` is there already, and is not written.
void collect(Collective& call, Among among, const Peers& peers, Blocks& blocks, int kept = MPI_PROC_NULL) {
  const bool is_one_share = among == Among::all && blocks.are_equal();
  if (is_one_share) call.takes(blocks[0]);
  for (int i = 0; i < length_of(peers.sources); ++i) {
    // In a grid, what a neighbour sends down arrives from above. That matters if it is on both sides.
    const int position = peers.is_grid ? i ^ 1 : i;
    const int source = peers.sources[position];
    if (source == MPI_PROC_NULL || source == kept) continue;
    if (!is_one_share) call.takes(blocks[position], source);
    call.writes_output(blocks[position]);
  }
}

// The input has a block for each destination, except that none is sent to `kept`.
void distribute(Collective& call, Among among, const Peers& peers, Blocks& blocks, int kept = MPI_PROC_NULL) {
  const bool is_one_share = among == Among::all && blocks.are_equal();
  if (is_one_share) call.gives(blocks[0]);
  for (int position = 0; position < length_of(peers.destinations); ++position) {
    const int destination = peers.destinations[position];
    if (destination == MPI_PROC_NULL || destination == kept) continue;
    if (!is_one_share) call.gives(blocks[position], destination);
    call.reads_input(blocks[position]);
  }
}

void gather_blocks(Collective& call, In in, const Block& own, Out out, Blocks blocks, int root,
                   MPI_Comm communicator) {
  if (!call.begin(communicator, Flow::to_root, root)) return;
  call.set_buffers(in, out);
  const bool is_in_place = call.is_root() && in == MPI_IN_PLACE;
  if (!is_in_place && !(call.is_root() && call.is_inter())) {
    call.gives(own);
    call.reads_input(own);
  }
  if (call.is_root() && blocks.are_used(call, call.size()))
    collect(call, Among::all, peers_of(call, Among::all), blocks, is_in_place ? root : MPI_PROC_NULL);
}

void scatter_blocks(Collective& call, In in, Blocks blocks, Out out, const Block& own, int root,
                    MPI_Comm communicator) {
  if (!call.begin(communicator, Flow::from_root, root)) return;
  call.set_buffers(in, out);
  const bool is_in_place = call.is_root() && out == MPI_IN_PLACE;
  if (!is_in_place && !(call.is_root() && call.is_inter())) {
    call.takes(own);
    call.writes_output(own);
  }
  if (call.is_root() && blocks.are_used(call, call.size()))
    distribute(call, Among::all, peers_of(call, Among::all), blocks, is_in_place ? root : MPI_PROC_NULL);
}

void all_gather_blocks(Collective& call, Among among, In in, const Block& own, Out out, Blocks blocks,
                       MPI_Comm communicator) {
  if (!call.begin(communicator, Flow::among_all)) return;
  call.set_buffers(in, out);
  const Peers peers = peers_of(call, among);
  if (!call.is_valid() || !blocks.are_used(call, length_of(peers.sources))) return;
  if (among == Among::all && in == MPI_IN_PLACE) {
    call.gives(blocks[call.rank()]);
    call.reads_output(blocks[call.rank()]);
    collect(call, among, peers, blocks, call.rank());
    return;
  }
  if (among == Among::all) {
    call.gives(own);
  } else {
    for (const int destination : peers.destinations)
      if (destination != MPI_PROC_NULL) call.gives(own, destination);
  }
  call.reads_input(own);
  collect(call, among, peers, blocks);
}

void exchange_blocks(Collective& call, Among among, In in, Blocks given, Out out, Blocks taken,
                     MPI_Comm communicator) {
  if (!call.begin(communicator, Flow::among_all)) return;
  call.set_buffers(in, out);
  const Peers peers = peers_of(call, among);
  if (!taken.are_used(call, length_of(peers.sources))) return;
  collect(call, among, peers, taken);
  if (among == Among::all && in == MPI_IN_PLACE) {
    call.exchange().record.gives = call.exchange().record.takes;
  } else if (given.are_used(call, length_of(peers.destinations))) {
    distribute(call, among, peers, given);
  }
}

// In a tree a member waits for others that pass the root's data on. MPI_Iscatterv goes straight from the
// root, as only that knows the sizes. Blocks are `step` elements apart.
void send_straight_from_root(Collective& call, const void* const* in, const Block& each, Count step,
                             void* const* out, const Block& own, int root) {
  if (!recorder::forcing().leaves_collectives_early || !call.is_valid() || call.is_inter()) return;
  // All members must decide alike, so by the bytes.
  const Block& known = call.is_root() ? each : own;
  const auto type = find_datatype(known.type);
  if (!type || known.count * static_cast<Count>(type->size) > INT_MAX / call.size()) return;
  std::vector<int>& layout = call.exchange().flat_layout;
  layout.assign(call.size(), static_cast<int>(each.count));
  for (int peer = 0; peer < call.size(); ++peer)
    layout.push_back(call.is_root() ? static_cast<int>(peer * step) : 0);
  call.start_instead([=, &call, counts = layout.data()](MPI_Request* real) {
    return REAL(Iscatterv)(*in, counts, counts + call.size(), each.type, out != nullptr ? *out : MPI_IN_PLACE,
                           static_cast<int>(own.count), own.type, root, call.communicator()->handle, real);
  });
}

// The member's operand is `given`, and its result is `taken` at the start of the output.
void reduce_operand(Collective& call, In in, Out out, const Block& given, const Block* taken,
                    MPI_Op operation) {
  call.set_buffers(in, out);
  call.set_reduction(operation);
  if (in != MPI_IN_PLACE) {
    call.reads_input(given);
  } else if (taken == nullptr || taken->count < given.count) {
    call.reads_output(given);
  }
  if (taken == nullptr) return;
  call.takes(*taken);
  call.writes_output(*taken);
}

void reduce_whole(Collective& call, In in, Out out, const Block& whole, bool has_result, MPI_Op operation) {
  call.gives(whole);
  reduce_operand(call, in, out, whole, has_result ? &whole : nullptr, operation);
}

// Between two sides, a member is not told how the other side parts the result, so it has no shares to log.
bool begins_scattering(Collective& call, MPI_Comm communicator) {
  if (call.begin(communicator, Flow::among_all) && call.is_inter()) call.reject();
  return call.is_valid();
}

}  // namespace

void barrier(Collective& call, MPI_Comm communicator) { call.begin(communicator, Flow::barrier); }

void broadcast(Collective& call, Out buffer, Count count, Type type, int root, MPI_Comm communicator) {
  if (!call.begin(communicator, Flow::from_root, root)) return;
  call.set_only_buffer(buffer);
  if (call.is_root()) {
    call.gives({count, type});
    call.reads_output({count, type});
  } else {
    call.takes({count, type});
    call.writes_output({count, type});
  }
  send_straight_from_root(call, &buffer, {count, type}, 0, call.is_root() ? nullptr : &buffer, {count, type},
                          root);
}

void gather(Collective& call, In in, Count in_count, Type in_type, Out out, Count out_count, Type out_type,
            int root, MPI_Comm communicator) {
  gather_blocks(call, in, {in_count, in_type}, out, {out_count, out_type}, root, communicator);
}

void gather_v(Collective& call, In in, Count in_count, Type in_type, Out out, Integers out_counts,
              Integers out_places, Type out_type, int root, MPI_Comm communicator) {
  gather_blocks(call, in, {in_count, in_type}, out, {out_counts, out_places, out_type}, root, communicator);
}

void scatter(Collective& call, In in, Count in_count, Type in_type, Out out, Count out_count, Type out_type,
             int root, MPI_Comm communicator) {
  scatter_blocks(call, in, {in_count, in_type}, out, {out_count, out_type}, root, communicator);
  send_straight_from_root(call, &in, {in_count, in_type}, in_count, &out, {out_count, out_type}, root);
}

void scatter_v(Collective& call, In in, Integers in_counts, Integers in_places, Type in_type, Out out,
               Count out_count, Type out_type, int root, MPI_Comm communicator) {
  scatter_blocks(call, in, {in_counts, in_places, in_type}, out, {out_count, out_type}, root, communicator);
}

void all_gather(Collective& call, Among among, In in, Count in_count, Type in_type, Out out, Count out_count,
                Type out_type, MPI_Comm communicator) {
  all_gather_blocks(call, among, in, {in_count, in_type}, out, {out_count, out_type}, communicator);
}

void all_gather_v(Collective& call, Among among, In in, Count in_count, Type in_type, Out out,
                  Integers out_counts, Integers out_places, Type out_type, MPI_Comm communicator) {
  all_gather_blocks(call, among, in, {in_count, in_type}, out, {out_counts, out_places, out_type},
                    communicator);
}

void all_to_all(Collective& call, Among among, In in, Count in_count, Type in_type, Out out, Count out_count,
                Type out_type, MPI_Comm communicator) {
  exchange_blocks(call, among, in, {in_count, in_type}, out, {out_count, out_type}, communicator);
}

void all_to_all_v(Collective& call, Among among, In in, Integers in_counts, Integers in_places, Type in_type,
                  Out out, Integers out_counts, Integers out_places, Type out_type, MPI_Comm communicator) {
  exchange_blocks(call, among, in, {in_counts, in_places, in_type}, out, {out_counts, out_places, out_type},
                  communicator);
}

void all_to_all_w(Collective& call, Among among, In in, Integers in_counts, Integers in_offsets,
                  Types in_types, Out out, Integers out_counts, Integers out_offsets, Types out_types,
                  MPI_Comm communicator) {
  exchange_blocks(call, among, in, {in_counts, in_offsets, in_types}, out,
                  {out_counts, out_offsets, out_types}, communicator);
}

void reduce(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation, int root,
            MPI_Comm communicator) {
  call.set_reduction(operation);
  if (!call.begin(communicator, Flow::to_root, root)) return;
  if (in == MPI_IN_PLACE && !call.is_root()) call.reject();
  if (call.is_root() && call.is_inter()) {
    call.set_buffers(in, out);
    call.takes({count, type});
    call.writes_output({count, type});
    return;
  }
  reduce_whole(call, in, out, {count, type}, call.is_root(), operation);
}

void all_reduce(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation,
                MPI_Comm communicator) {
  if (call.begin(communicator, Flow::among_all)) reduce_whole(call, in, out, {count, type}, true, operation);
}

void scan(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation, MPI_Comm communicator) {
  if (call.begin(communicator, Flow::prefix)) reduce_whole(call, in, out, {count, type}, true, operation);
}

void exclusive_scan(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation,
                    MPI_Comm communicator) {
  if (call.begin(communicator, Flow::prefix))
    reduce_whole(call, in, out, {count, type}, call.rank() > 0, operation);
}

void reduce_scatter(Collective& call, In in, Out out, Integers counts, Type type, MPI_Op operation,
                    MPI_Comm communicator) {
  if (!begins_scattering(call, communicator) || !call.uses(counts, call.size())) return;
  Block whole{0, type};
  for (int peer = 0; peer < call.size(); ++peer) {
    call.gives({counts[peer], type}, peer);
    whole.count += counts[peer];
  }
  const Block own{counts[call.rank()], type};
  reduce_operand(call, in, out, whole, &own, operation);
}

void reduce_scatter_block(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation,
                          MPI_Comm communicator) {
  if (!begins_scattering(call, communicator)) return;
  const Block own{count, type};
  call.gives(own);
  reduce_operand(call, in, out, {count * call.size(), type}, &own, operation);
}

}  // namespace rehearse::detail::mpi_layer::patterns
