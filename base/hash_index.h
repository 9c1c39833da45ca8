#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/id.h"

namespace rehearse::detail {

// Finds a table's entries by their hashes. It holds only ids, in one array, so adding an entry allocates
// nothing and finding one mostly reads one cache line.
template <IsId Id>
class HashIndex {
 public:
  // The id with this hash for which `matches(id)` holds. If there is none, that is `fresh` from now on.
  template <class Matches>
  Id find_or_add(std::uint64_t hash, Id fresh, const Matches& matches) {
    if (2 * size_ >= cells_.size()) grow();
    const auto tag = static_cast<std::uint32_t>(hash);
    for (std::size_t position = tag;; ++position) {
      Cell& cell = cells_[position & (cells_.size() - 1)];
      if (cell.id == none<Id>) {
        cell = {tag, fresh};
        ++size_;
        return fresh;
      }
      if (cell.tag == tag && matches(cell.id)) return cell.id;
    }
  }

 private:
  struct Cell {
    std::uint32_t tag = 0;
    Id id = none<Id>;
  };

  void grow() {
    const std::vector<Cell> old = std::exchange(cells_, std::vector<Cell>(size_ == 0 ? 16 : 4 * size_));
    for (const Cell& cell : old) {
      if (cell.id == none<Id>) continue;
      std::size_t position = cell.tag;
      while (cells_[position & (cells_.size() - 1)].id != none<Id>) ++position;
      cells_[position & (cells_.size() - 1)] = cell;
    }
  }

  std::vector<Cell> cells_;  // As many as a power of two.
  std::size_t size_ = 0;
};

}  // namespace rehearse::detail
