#include <algorithm>
#include <map>
#include <ranges>

#include "plan/compiler/spread.h"

namespace rehearse::detail::compiler {
namespace {

// The positions that hold some of `wanted`, each element once. Of several copies, it takes the one at the
// coordinate that `preferred` has. It searches, because a scan for each target would take quadratic time.
std::vector<std::size_t> holders_of(const Spread& value, const Box& wanted, const Shape& preferred) {
  const Shape& mesh = value.placement->mesh;
  std::vector<std::size_t> positions{0};
  Layout outer(mesh.size());
  for (std::size_t level = 0; level < mesh.size(); ++level) {
    const AxisLayout entry = outer[level] = value.layout[level];
    const std::size_t stride = mesh_stride(mesh, level);
    for (const std::size_t first : std::exchange(positions, {})) {
      if (!entry.is_split()) {
        positions.push_back(first + stride * preferred[level]);
        continue;
      }
      const auto box_at = [&](std::int64_t part) {
        return box_held(value.type.shape, outer, mesh, first + stride * part);
      };
      const auto parts = std::views::iota(0, static_cast<int>(mesh[level]));
      const std::int64_t begin = wanted.begin[entry.axis];
      auto part = std::ranges::partition_point(parts, [&](std::int64_t candidate) {
        const Box box = box_at(candidate);
        return box.begin[entry.axis] + box.shape[entry.axis] <= begin;
      });
      for (; part != parts.end() && element_count(intersection(box_at(*part), wanted).shape) > 0; ++part)
        positions.push_back(first + stride * *part);
    }
  }
  return positions;
}

// Of a set of addends, the first gets the value and the others zeros.
bool gets_value(const Spread& target, std::size_t position) {
  const Shape coordinates = mesh_coordinates(target.placement->mesh, position);
  for (std::size_t level = 0; level < coordinates.size(); ++level)
    if (target.layout[level] == AxisLayout::partial() && coordinates[level] != 0) return false;
  return target.type_at(position).count() > 0;
}

class Slicer {
 public:
  Slicer(Draft& draft, const Spread& value) : draft_(draft), value_(value) {
    for (std::size_t position = 0; position < value.size(); ++position)
      positions_[value.rank_at(position)] = position;
  }

  // Sends `rank` what it lacks of `wanted`, and adds all the pieces to `assembly`.
  void bring(const Box& wanted, Rank rank, std::size_t target_position, Assembly& assembly) {
    // A rank takes from its own copy if it has one. Otherwise the copies take turns.
    const auto own = positions_.find(rank);
    const std::size_t nearest = own != positions_.end() ? own->second : target_position % value_.size();
    for (const std::size_t holder :
         holders_of(value_, wanted, mesh_coordinates(value_.placement->mesh, nearest))) {
      const Box held = value_.box_at(holder);
      const Box part = intersection(held, wanted);
      const bool is_local = value_.rank_at(holder) == rank;
      assembly.how.pieces.push_back(piece_of(part, assembly.inputs.size(), is_local ? held : part, wanted));
      assembly.inputs.push_back(is_local ? value_.buffers[holder]
                                         : draft_.send(value_.section, cut(holder, part), rank));
    }
  }

 private:
  Held cut(std::size_t holder, const Box& part) {
    const Held whole = value_.at(holder);
    const auto [entry, is_new] = cuts_.try_emplace({holder, part});
    if (is_new) {
      const Rearrange how{{piece_of(part, 0, value_.box_at(holder), part)}};
      entry->second = assemble(draft_, value_.section, whole.rank,
                               {"slice", {whole.buffer}, how, {value_.type.dtype, part.shape}});
    }
    return {whole.rank, entry->second};
  }

  Draft& draft_;
  const Spread& value_;
  std::map<Rank, std::size_t> positions_;
  std::map<std::pair<std::size_t, Box>, BufferId> cuts_;
};

}  // namespace

Spread sliced(Draft& draft, const Spread& value, Spread target) {
  Slicer slicer(draft, value);
  std::vector<Assembly> assemblies;
  for (std::size_t position = 0; position < target.size(); ++position) {
    const bool is_filled = gets_value(target, position);
    assemblies.push_back({.verb = is_filled ? "assemble" : "zero", .output = target.type_at(position)});
    if (is_filled)
      slicer.bring(target.box_at(position), target.rank_at(position), position, assemblies.back());
  }
  for (std::size_t position = 0; position < target.size(); ++position) {
    target.buffers.push_back(
        assemble(draft, target.section, target.rank_at(position), std::move(assemblies[position])));
  }
  return target;
}

}  // namespace rehearse::detail::compiler
