#pragma once

#include "base/id.h"

namespace rehearse::detail::call_log {

// The entry of a table that grows as it is used, and is none until it is set.
template <class Id, class T>
T& memo(Table<Id, T>& table, Id id) {
  if (!table.has(id)) table.items.resize(index(id) + 1, none<T>);
  return table[id];
}

}  // namespace rehearse::detail::call_log
