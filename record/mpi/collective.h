#pragma once

#include <functional>

#include "record/mpi/communicators.h"
#include "record/mpi/datatypes.h"
#include "record/mpi/exchange.h"

namespace rehearse::detail::mpi_layer {

using RealStart = std::function<int(MPI_Request*)>;

// An argument that is an array of counts or displacements, of any of MPI's widths.
class Integers {
 public:
  template <class T>
  Integers(const T*& argument) : argument_(&argument), is_wide_(sizeof(T) == sizeof(std::int64_t)) {}

  std::int64_t operator[](int position) const;
  const void* first() const;
  void* argument() const { return argument_; }
  std::size_t width() const { return is_wide_ ? sizeof(std::int64_t) : sizeof(int); }

 private:
  void* argument_;
  bool is_wide_;
};

// Part of a buffer: `count` elements, from `offset` bytes on.
struct Block {
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  std::int64_t offset = 0;
};

// Gathers what a collective's arguments mean. It refers to the arguments themselves, so that it can turn them
// to shadows and copies before the real MPI gets them.
class Collective {
 public:
  // Returns whether the communicator and the root are right, and this member has buffers. If not, only
  // `set_reduction` may be called.
  bool begin(MPI_Comm communicator, Flow flow, int root = 0);
  void set_buffers(const void*& input, void*& output);
  void set_only_buffer(void*& buffer) { output_ = &buffer; }
  void set_reduction(MPI_Op operation);

  int rank() const { return communicator_->rank; }
  int size() const { return communicator_->size(); }
  bool is_inter() const { return communicator_->is_inter(); }
  bool is_root() const { return root_ == (is_inter() ? MPI_ROOT : rank()); }

  // Each returns whether the array is there.
  bool uses(const Integers& array, int length);
  bool uses(const MPI_Datatype*& types, int length);
  std::int64_t extent_of(MPI_Datatype type);

  // Without a peer, it is for each member that the flow names.
  void gives(const Block& block, std::optional<int> peer = std::nullopt);
  void takes(const Block& block, std::optional<int> peer = std::nullopt);
  void reads_input(const Block& block) { cover(exchange_.input.read, input_, block); }
  void reads_output(const Block& block) { cover(exchange_.output.read, output_, block); }
  void writes_output(const Block& block) { cover(exchange_.output.written, output_, block); }

  // Another real call that has the same effect.
  void start_instead(RealStart start) { other_start_ = std::move(start); }
  const RealStart& start_or(const RealStart& usual) const { return other_start_ ? other_start_ : usual; }

  void reject() { is_valid_ = false; }
  bool is_valid() const { return is_valid_; }
  bool takes_nothing() const { return !takes_data_ && exchange_.record.flow != Flow::barrier; }
  const CommunicatorPointer& communicator() const { return communicator_; }
  Exchange& exchange() { return exchange_; }

  // Points the arguments at memory of the exchange's own. Returns false if the buffers are too far spread
  // for that, or such as the real MPI may refuse, so that it must see them.
  bool turn_to_shadows();

 private:
  struct ArrayArgument {
    void* argument;
    std::size_t bytes;
  };

  bool begin_between_sides(Flow flow);
  std::shared_ptr<const Datatype> datatype_of(const Block& block);
  void add_share(std::vector<MpiCollective::Share>& shares, const Block& block, std::optional<int> peer);
  void cover(Footprint& footprint, const void* const* buffer, const Block& block);

  CommunicatorPointer communicator_;
  int root_ = 0;
  std::optional<int> only_peer_;  // The root, as the other side of an inter-communicator names it.
  Exchange exchange_;
  const void** input_ = nullptr;
  void** output_ = nullptr;
  std::vector<ArrayArgument> arrays_;
  RealStart other_start_;
  bool is_valid_ = true;
  bool takes_data_ = false;
};

}  // namespace rehearse::detail::mpi_layer
