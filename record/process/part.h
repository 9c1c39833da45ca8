#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "record/log/encode.h"
#include "record/process/arena.h"
#include "record/process/caller.h"
#include "record/process/part_file.h"
#include "record/process/status.h"

namespace rehearse::detail::recorder {

// A process's part of the call log. Before `open`, and after an `End`, records are dropped, but still get
// their ids. Any thread may call any function. So may a signal's handler, unless `caller().is_writing`, since
// a record of a few KiB takes nothing from the heap.
class Part {
 public:
  // For a watcher that tells progress by the file's size.
  void open(const char* path);
  // This is much faster. Past `most_bytes` the part ends with a gap, and only `status` goes on.
  void open(const char* path, Status& status, std::uint64_t most_bytes = most_part_bytes);
  bool is_open() const { return is_open_.load(std::memory_order_relaxed); }

  // Returns the id that the record declares.
  template <IsId Id, class T>
  Id declare(const T& record) {
    const Writing writing(mutex_);
    return Id{put(record)};
  }
  TextId text(std::string_view text);

  // These three are for what the calling thread does, and do nothing if it is not logged.
  template <class T>
  void act(const T& record) {
    if (!sees_caller()) return;
    const Writing writing(mutex_);
    put(record);
  }
  template <class T>
  HandleId act_with_handle(const T& record) {
    if (!sees_caller()) return none<HandleId>;
    const Writing writing(mutex_);
    put(record);
    return HandleId{handles_++};
  }
  template <class T>
    requires std::same_as<T, MpiMessage> || std::same_as<T, MpiCollective>
  RequestId request(const T& record) {
    return sees_caller() ? declare<RequestId>(record) : none<RequestId>;
  }

  // The program has used something that has no record. Each is said once.
  void gap(std::string_view what);
  // It does nothing on a thread that is writing, as when that has crashed.
  void end(FrameId stack, End::How how, std::string_view detail = {});

  // For records that are already encoded.
  std::uint32_t add(char kind, std::string_view fields);
  HandleId add_with_handle(char kind, std::string_view fields);

  // A thread that has added nothing since its last hand-over gives that one again.
  HandleId hand_over();

  // How many records a thread has added, leaving out those that only declare a stack.
  static std::uint64_t actions_of_caller() { return caller().actions; }

 private:
  bool sees_caller() { return caller().thread ? is_open() && caller().is_logged() : overlooks_caller(); }
  bool overlooks_caller();

  // These need a `Writing`.
  template <class T>
  std::uint32_t put(const T& record) {
    fields_.clear();
    Encoder{fields_}(record);
    return put(kind_of<T>(), fields_);
  }
  std::uint32_t put(char kind, std::string_view fields);
  void write(char kind, std::string_view fields);
  void report_progress(Caller& own);
  void stop_for_size();
  std::string_view kept(std::string_view text);

  std::mutex mutex_;
  std::atomic<bool> is_open_ = false;
  PartFile file_;
  Status* status_ = nullptr;
  std::uint64_t most_bytes_ = ~std::uint64_t{0};
  bool is_full_ = false;
  std::string fields_;
  std::uint32_t thread_ = 0;
  std::uint32_t handles_ = 0;
  std::array<std::uint32_t, std::variant_size_v<Record> + 1> counts_{};  // By kind.
  Arena arena_;
  std::pmr::unordered_map<std::string_view, TextId> texts_{&arena_};
  std::pmr::unordered_set<std::string_view> gaps_{&arena_};
};

// This process's. In a forked child it is a new one that is closed, and its thread is a new `Caller`.
Part& part();

}  // namespace rehearse::detail::recorder
