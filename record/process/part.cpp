#include "record/process/part.h"

#include <pthread.h>

#include <algorithm>
#include <new>
#include <utility>

#include "record/process/blocked_threads.h"

namespace rehearse::detail::recorder {
namespace {

// The kind whose count numbers records of this kind.
constexpr char counted_as(char kind) {
  switch (kind) {
    case kind_of<Membership>():
      return kind_of<GroupDeclaration>();
    case kind_of<CodeFrame>():
      return kind_of<Frame>();
    case kind_of<MpiCollective>():
      return kind_of<MpiMessage>();
    default:
      return kind;
  }
}

}  // namespace

void Part::open(const char* path) {
  const Writing writing(mutex_);
  file_.open(path, PartFile::Growth::by_record);
  is_open_ = true;
}

void Part::open(const char* path, Status& status, std::uint64_t most_bytes) {
  const Writing writing(mutex_);
  file_.open(path, PartFile::Growth::by_zeros);
  fields_.reserve(1U << 18U);  // So much gets pages of its own, which no guard watches.
  status_ = &status;
  most_bytes_ = most_bytes;
  is_open_ = true;
}

TextId Part::text(std::string_view text) {
  const Writing writing(mutex_);
  const auto known = texts_.find(text);
  return known != texts_.end() ? known->second : texts_[kept(text)] = TextId{put(Text{text})};
}

void Part::gap(std::string_view what) {
  const Writing writing(mutex_);
  if (!is_open() || gaps_.contains(what)) return;
  gaps_.insert(kept(what));
  put(Gap{caller().stack, Gap::Cause::unrecorded, what});
}

void Part::end(FrameId stack, End::How how, std::string_view detail) {
  if (caller().is_writing) return;
  const Writing writing(mutex_);
  put(End{stack, how, detail});
}

std::uint32_t Part::add(char kind, std::string_view fields) {
  const Writing writing(mutex_);
  return put(kind, fields);
}

HandleId Part::add_with_handle(char kind, std::string_view fields) {
  const Writing writing(mutex_);
  put(kind, fields);
  return HandleId{handles_++};
}

HandleId Part::hand_over() {
  Caller& own = caller();
  if (own.actions == 0 || own.actions != own.actions_at_hand_over) {
    own.last_hand_over = add_with_handle(kind_of<HandOver>(), {});
    own.actions_at_hand_over = own.actions;
  }
  return own.last_hand_over;
}

bool Part::overlooks_caller() {
  if (!status_ && !is_librarys_thread()) gap("CUDA on a thread that Python did not start");
  return false;
}

std::uint32_t Part::put(char kind, std::string_view fields) {
  const std::uint32_t id = counts_.at(counted_as(kind))++;
  if (!is_open()) return id;
  if (file_.size() + fields.size() > most_bytes_ && kind != kind_of<End>()) stop_for_size();
  Caller& own = caller();
  if (kind != kind_of<Text>() && counted_as(kind) != kind_of<Frame>()) {
    ++own.actions;
    if (own.thread && std::exchange(thread_, *own.thread) != *own.thread) {
      std::string number;  // Short enough to need no heap.
      Encoder{number}(Thread{thread_});
      write(kind_of<Thread>(), number);
    }
    if (status_) report_progress(own);
  }
  write(kind, fields);
  if (kind == kind_of<End>()) {
    is_open_ = false;
    file_.close();
    if (status_) status_->has_ended = true;
  }
  return id;
}

void Part::write(char kind, std::string_view fields) {
  if (is_full_) return;
  std::string head(1, kind);
  Encoder{head}(std::uint64_t{fields.size()});
  file_.append(head, fields);
}

void Part::report_progress(Caller& own) {
  status_->progress.fetch_add(1, std::memory_order_relaxed);
  if (!std::exchange(own.polls_idly, false)) return;
  own.is_blocked = false;
  note_caller_blocked(false);
  --status_->blocked;
}

void Part::stop_for_size() {
  if (is_full_) return;
  // `fields_` holds the record that is too much, which is dropped.
  fields_.clear();
  Encoder{fields_}(Gap{caller().stack, Gap::Cause::unrecorded, full_part_gap});
  write(kind_of<Gap>(), fields_);
  is_full_ = true;
  status_->is_full = true;
}

std::string_view Part::kept(std::string_view text) {
  char* const copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  std::ranges::copy(text, copy);
  return {copy, text.size()};
}

Part& part() {
  // It is never destroyed, since libraries make calls from their destructors.
  static Part* const own = [] {
    pthread_atfork(nullptr, nullptr, [] {
      // The old one is left as it is, because another thread may have been changing it.
      new (&part()) Part;
      caller() = {};
    });
    alignas(Part) static std::array<std::byte, sizeof(Part)> room;
    return new (room.data()) Part;
  }();
  return *own;
}

}  // namespace rehearse::detail::recorder
