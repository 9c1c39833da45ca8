#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "record/gpu/caller.h"
#include "record/log/encode.h"

namespace rehearse::detail::gpu {

// This process's part of the call log. Each record is written at once, so that it outlives a crash. Before
// `open`, and after an `End`, records are dropped.
class Part {
 public:
  void open(const char* path);
  bool is_open() const { return file_ >= 0; }

  // Returns the id that the record declares.
  template <IsId Id, class T>
  Id declare(const T& record) {
    return Id{add(kind_of<T>(), fields_of(record))};
  }
  TextId text(std::string_view text);

  // These two are for what the calling thread does, and do nothing if it is not logged.
  template <class T>
  void act(const T& record) {
    if (sees_caller()) add(kind_of<T>(), fields_of(record));
  }
  template <class T>
  HandleId act_with_handle(const T& record) {
    return sees_caller() ? add_with_handle(kind_of<T>(), fields_of(record)) : none<HandleId>;
  }

  // The program has used something that has no record. Each is said once.
  void gap(const std::string& what);
  void end(FrameId stack, End::How how) { add(kind_of<End>(), fields_of(End{stack, how})); }

  // For records that are already encoded.
  std::uint32_t add(char kind, std::string_view fields);
  HandleId add_with_handle(char kind, std::string_view fields);

  // A thread that has added nothing since its last hand-over gives that one again.
  HandleId hand_over();

  // How many records a thread has added, leaving out those that only declare a stack.
  std::uint64_t actions_of_caller() { return actions_[caller().thread.value_or(0)]; }

 private:
  template <class T>
  static std::string fields_of(const T& record) {
    std::string fields;
    Encoder{fields}(record);
    return fields;
  }
  bool sees_caller();
  void write(std::string_view bytes) const;

  int file_ = -1;
  std::uint32_t thread_ = 0;
  std::uint32_t handles_ = 0;
  std::array<std::uint32_t, std::variant_size_v<Record> + 1> counts_{};  // By kind.
  std::map<std::uint32_t, std::uint64_t> actions_;
  std::map<std::uint32_t, std::pair<std::uint64_t, HandleId>> last_hand_overs_;  // With `actions_` just then.
  std::map<std::string, TextId, std::less<>> texts_;
  std::set<std::string> gaps_;
};

}  // namespace rehearse::detail::gpu
