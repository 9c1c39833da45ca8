#include "record/mpi/collective.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace rehearse::detail::mpi_layer {
namespace {

// Arguments are pointers of many types, so they are read and written as bytes.
const std::byte* pointer_in(const void* argument) {
  const std::byte* pointer = nullptr;
  std::memcpy(static_cast<void*>(&pointer), argument, sizeof pointer);
  return pointer;
}

void set_pointer(void* argument, const void* pointer) {
  std::memcpy(argument, static_cast<const void*>(&pointer), sizeof pointer);
}

const char* name_of_reduction(MPI_Op operation) {
  const std::array<std::pair<MPI_Op, const char*>, 12> predefined{{
      {MPI_SUM, "MPI_SUM"},
      {MPI_MAX, "MPI_MAX"},
      {MPI_MIN, "MPI_MIN"},
      {MPI_PROD, "MPI_PROD"},
      {MPI_LAND, "MPI_LAND"},
      {MPI_BAND, "MPI_BAND"},
      {MPI_LOR, "MPI_LOR"},
      {MPI_BOR, "MPI_BOR"},
      {MPI_LXOR, "MPI_LXOR"},
      {MPI_BXOR, "MPI_BXOR"},
      {MPI_MAXLOC, "MPI_MAXLOC"},
      {MPI_MINLOC, "MPI_MINLOC"},
  }};
  for (const auto& [known, name] : predefined)
    if (known == operation) return name;
  return "a user-defined operation";
}

// Absolute addresses may span the heap and the stack, and no such stretch of addresses need be free.
bool is_too_wide(const Bounds& bounds) {
  return !bounds.is_empty() && bounds.end - bounds.first > std::uint64_t{1} << 40U;
}

void give_shadow(Side& side, void* argument) {
  const Bounds bounds = side.bounds();
  if (bounds.is_empty()) return;
  // Elements stay aligned as they were.
  const std::uintptr_t first = bounds.first & ~std::uintptr_t{63};
  side.shadow = Shadow(bounds.end - first);
  side.shift = reinterpret_cast<std::uintptr_t>(side.shadow.data()) - first;
  set_pointer(argument, pointer_to(reinterpret_cast<std::uintptr_t>(pointer_in(argument)) + side.shift));
}

}  // namespace

const void* Integers::first() const { return pointer_in(argument_); }

std::int64_t Integers::operator[](int position) const {
  if (!is_wide_) return static_cast<const int*>(first())[position];
  std::int64_t value = 0;
  std::memcpy(&value, pointer_in(argument_) + position * sizeof value, sizeof value);
  return value;
}

bool Collective::begin(MPI_Comm communicator, Flow flow, int root) {
  communicator_ = find_communicator(communicator);
  root_ = root;
  is_valid_ = is_valid_ && communicator_ &&
              (communicator_->has(root) || (is_inter() && (root == MPI_ROOT || root == MPI_PROC_NULL)));
  if (!is_valid_) return false;
  exchange_.record.group = communicator_->group;
  if (is_inter()) return begin_between_sides(flow);
  exchange_.record.flow = flow;
  exchange_.record.root = static_cast<std::uint32_t>(root);
  return true;
}

// The root's own side is not told who it is. So the log has no root, but a share for each member of the other
// side, if only an empty one. Members that name different roots then differ in their shares.
bool Collective::begin_between_sides(Flow flow) {
  if (flow == Flow::prefix) reject();
  exchange_.record.flow = Flow::among_all;
  // A barrier waits only for the other side, as if for a byte from each.
  const Block least{flow == Flow::barrier ? 1 : 0, MPI_BYTE};
  gives(least);
  takes(least);
  if ((flow == Flow::from_root || flow == Flow::to_root) && !is_root()) only_peer_ = root_;
  return is_valid_ && root_ != MPI_PROC_NULL;
}

void Collective::set_buffers(const void*& input, void*& output) {
  if (is_inter() && (input == MPI_IN_PLACE || output == MPI_IN_PLACE)) reject();
  input_ = &input;
  output_ = &output;
}

void Collective::set_reduction(MPI_Op operation) {
  if (operation == MPI_OP_NULL || operation == MPI_REPLACE || operation == MPI_NO_OP) reject();
  exchange_.record.reduction = part().text(name_of_reduction(operation));
}

bool Collective::uses(const Integers& array, int length) {
  if (length == 0) return true;
  if (array.first() == nullptr) reject();
  arrays_.push_back({array.argument(), array.width() * static_cast<std::size_t>(length)});
  return is_valid_;
}

bool Collective::uses(const MPI_Datatype*& types, int length) {
  if (length == 0) return true;
  if (types == nullptr) reject();
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle may be a pointer.
  arrays_.push_back({static_cast<void*>(&types), sizeof(MPI_Datatype) * static_cast<std::size_t>(length)});
  return is_valid_;
}

std::int64_t Collective::extent_of(MPI_Datatype type) {
  const auto known = find_datatype(type);
  return known ? known->extent : 0;
}

std::shared_ptr<const Datatype> Collective::datatype_of(const Block& block) {
  // Some MPIs do not look at the datatype of an empty block.
  auto type = find_datatype(block.count == 0 && block.type == MPI_DATATYPE_NULL ? MPI_BYTE : block.type);
  if (!type || block.count < 0) reject();
  return is_valid_ ? type : nullptr;
}

void Collective::add_share(std::vector<MpiCollective::Share>& shares, const Block& block,
                           std::optional<int> peer) {
  const auto type = datatype_of(block);
  if (!type) return;
  if (is_inter() && !peer) {
    for (int each = 0; each < size(); ++each) {
      if (each == only_peer_.value_or(each)) add_share(shares, block, each);
    }
    return;
  }
  MpiCollective::Share share{std::nullopt, {type->signature, static_cast<std::uint64_t>(block.count)}};
  if (peer) share.peer = communicator_->position_of(*peer);
  // Shares are ascending by peer. A neighbour may be one twice, and then has its blocks as one share.
  const auto place = std::ranges::lower_bound(shares, share.peer, {}, &MpiCollective::Share::peer);
  if (place != shares.end() && place->peer == share.peer) {
    place->data =
        place->data.count == 0 ? share.data : call_log::Data{signature_of({place->data, share.data}), 1};
  } else {
    shares.insert(place, share);
  }
}

void Collective::gives(const Block& block, std::optional<int> peer) {
  add_share(exchange_.record.gives, block, peer);
}

void Collective::takes(const Block& block, std::optional<int> peer) {
  add_share(exchange_.record.takes, block, peer);
  takes_data_ = takes_data_ || block.count > 0;
}

void Collective::cover(Footprint& footprint, const void* const* buffer, const Block& block) {
  if (*buffer == MPI_IN_PLACE) reject();
  const auto type = datatype_of(block);
  if (!type) return;
  footprint.add(type->footprint, reinterpret_cast<std::intptr_t>(*buffer) + block.offset,
                static_cast<std::uint64_t>(block.count), type->extent);
}

bool Collective::turn_to_shadows() {
  for (const auto& [argument, bytes] : arrays_) {
    const std::byte* first = pointer_in(argument);
    set_pointer(argument, exchange_.arrays.emplace_back(first, first + bytes).data());
  }
  const Bounds in = exchange_.input.bounds();
  const Bounds out = exchange_.output.bounds();
  if (in.is_null() || out.is_null() || is_too_wide(in) || is_too_wide(out)) return false;
  if (!in.is_empty() && !out.is_empty() && *input_ == *output_ && *input_ != MPI_BOTTOM) return false;
  give_shadow(exchange_.input, static_cast<void*>(input_));
  give_shadow(exchange_.output, static_cast<void*>(output_));
  return true;
}

}  // namespace rehearse::detail::mpi_layer
