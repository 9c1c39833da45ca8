#include "record/gpu/part.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "record/gpu/fail.h"

namespace rehearse::detail::gpu {

void Part::open(const char* path) {
  file_ = ::open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file_ < 0) fail("cannot make the call log");
  write(part_header);
}

TextId Part::text(std::string_view text) {
  const auto known = texts_.find(text);
  return known != texts_.end() ? known->second : texts_[std::string(text)] = declare<TextId>(Text{text});
}

void Part::gap(const std::string& what) {
  if (is_open() && gaps_.insert(what).second)
    add(kind_of<Gap>(), fields_of(Gap{caller().stack, Gap::Cause::unrecorded, what}));
}

std::uint32_t Part::add(char kind, std::string_view fields) {
  const std::uint32_t id = counts_.at(kind == kind_of<Membership>() ? kind_of<GroupDeclaration>() : kind)++;
  if (!is_open()) return id;
  std::string bytes;
  if (const auto thread = caller().thread; thread && kind != kind_of<Text>() && kind != kind_of<Frame>()) {
    ++actions_[*thread];
    if (std::exchange(thread_, *thread) != *thread) append_record(bytes, Thread{*thread});
  }
  bytes += kind;
  Encoder{bytes}(fields);
  write(bytes);
  if (kind == kind_of<End>()) {
    close(std::exchange(file_, -1));
    set_interpreter({});
  }
  return id;
}

HandleId Part::add_with_handle(char kind, std::string_view fields) {
  add(kind, fields);
  return HandleId{handles_++};
}

HandleId Part::hand_over() {
  auto& [actions, handle] = last_hand_overs_[caller().thread.value_or(0)];
  if (actions == 0 || actions != actions_of_caller()) {
    handle = add_with_handle(kind_of<HandOver>(), {});
    actions = actions_of_caller();
  }
  return handle;
}

bool Part::sees_caller() {
  if (!caller().thread && !is_librarys_thread()) gap("CUDA on a thread that Python did not start");
  return is_open() && caller().is_logged();
}

void Part::write(std::string_view bytes) const {
  if (::write(file_, bytes.data(), bytes.size()) != std::ssize(bytes)) fail("cannot write the call log");
}

}  // namespace rehearse::detail::gpu
