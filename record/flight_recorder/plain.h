#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/limits.h"

namespace rehearse::detail::dumps {

struct Container;

// What a pickle or a JSON text holds. Nothing in a dump needs a real number, so those are read as null.
using Plain = std::variant<std::monostate, bool, std::int64_t, std::string_view, Container*>;

// A list, a tuple, or a dict as its keys and values in turn. In a pickle it may be shared, or hold itself.
struct Container {
  bool is_dict;
  std::pmr::vector<Plain> items;
};

// Owns the containers of one file. They are never destroyed one by one, so no depth of nesting costs stack.
class Arena {
 public:
  Container* container(bool is_dict) {
    return allocator_.new_object<Container>(Container{is_dict, std::pmr::vector<Plain>(allocator_)});
  }
  std::string_view keep(std::string_view text) {
    char* kept = allocator_.allocate_object<char>(text.size() + 1);
    return {kept, text.copy(kept, text.size())};
  }

 private:
  std::pmr::monotonic_buffer_resource memory_{std::size_t{1} << 16U};
  std::pmr::polymorphic_allocator<> allocator_{&memory_};
};

// Both take time and memory in proportion to `bytes`, which must outlive the result, and throw `InputError`.
// The pickle reader refuses every opcode that would import or call anything.
Plain read_pickle(std::string_view bytes, const Limit& nesting, Arena& arena);
Plain read_json(std::string_view bytes, const Limit& nesting, Arena& arena);

}  // namespace rehearse::detail::dumps
