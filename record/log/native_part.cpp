#include "record/log/native_part.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace rehearse::detail::call_log {
namespace {

// It may be just the first fields of the record.
template <class T>
T beginning_of(const Framed& record) {
  T fields;
  Decoder{record.fields}(fields);
  return fields;
}

}  // namespace

void IdleHandOvers::survey(const Framed& record) {
  switch (record.kind) {
    case kind_of<HandOver>():
      return hand_overs_.push_back(HandleId{handles_++});
    case kind_of<EventRecord>():
    case kind_of<GroupStarting>():
      ++handles_;
      return;
    case kind_of<MessageCall>():
    case kind_of<CollectiveCall>():
      if (beginning_of<Call>(record).manner != Manner::blocking) ++handles_;
      return;
    case kind_of<HostWait>():
      awaited_.insert(beginning_of<HostWait>(record).handle);
      return;
    default:
      return;
  }
}

void IdleHandOvers::finish_survey() {
  std::ranges::set_difference(hand_overs_, std::exchange(awaited_, {}), std::back_inserter(idle_));
}

bool IdleHandOvers::is_next_idle() { return std::ranges::binary_search(idle_, hand_overs_.at(asked_++)); }

HandleId IdleHandOvers::renumbered(HandleId handle) const {
  if (handle == none<HandleId>) return handle;
  return id_at<HandleId>(index(handle) - (std::ranges::lower_bound(idle_, handle) - idle_.begin()));
}

NativePartWriter::NativePartWriter(Rank rank, const Table<TextId, std::string>& texts,
                                   IdleHandOvers hand_overs, CodePlaces& places, LogWriter& log)
    : rank_(rank), own_texts_(texts), hand_overs_(std::move(hand_overs)), places_(places), log_(log) {
  for (const std::string& own : texts) log_.add(rank_, Text{own});
}

void NativePartWriter::add(const Framed& record) {
  switch (record.kind) {
    case kind_of<Text>():
      return;
    case kind_of<CodeFrame>():
      return add_code(beginning_of<CodeFrame>(record));
    case kind_of<Frame>():
      return add_python(beginning_of<Frame>(record));
    case kind_of<HandOver>():
      if (!hand_overs_.is_next_idle()) log_.add_encoded(rank_, record);
      return;
    case kind_of<HostWait>():
      return add_wait<HostWait>(record);
    case kind_of<StreamWait>():
      return add_wait<StreamWait>(record);
    case kind_of<HiddenWait>():
      return add_wait<HiddenWait>(record);
    case kind_of<End>(): {
      // After `main` has returned, say, the rank's last call tells more.
      End end = beginning_of<End>(record);
      if (!shown_for(end.stack).has_user) end.stack = none<FrameId>;
      return log_.add(rank_, end);
    }
    default:
      return log_.add_encoded(rank_, record);
  }
}

template <class T>
void NativePartWriter::add_wait(const Framed& record) {
  T wait = beginning_of<T>(record);
  wait.handle = hand_overs_.renumbered(wait.handle);
  log_.add(rank_, wait);
}

void NativePartWriter::add_code(const CodeFrame& code) {
  const CodePlace& place = places_.at(own_text(code.object), code.address);
  Shown outer = shown_for(code.caller);
  if (place.owner != FrameOwner::plumbing) return show(outer, place);
  const std::string kernel = outer.function.substr(0, outer.function.find('<'));
  if (!outer.is_launch && !kernel.empty() && place.launch_stub.find(kernel) != std::string::npos) {
    outer = shown_for(outer.frame.caller);
    outer.is_launch = true;
  }
  repeat(std::move(outer));
}

void NativePartWriter::add_python(const Frame& frame) {
  show(shown_for(frame.caller), {own_text(frame.file), frame.line, own_text(frame.function),
                                 frame.is_users ? FrameOwner::user : FrameOwner::library});
}

void NativePartWriter::show(const Shown& outer, const CodePlace& place) {
  const bool has_line = place.line > 0;
  // Code without lines, below code that has them, is most likely a library that was linked in.
  const bool is_users = place.owner == FrameOwner::user && (has_line || !outer.has_users_line);
  const Frame frame{outer.id,
                    text(places_.shown(place.file)),
                    text(place.function),
                    place.line,
                    text(has_line ? places_.text_of_line(place.file, place.line) : ""),
                    is_users};
  log_.add(rank_, frame);
  frames_.add({id_at<FrameId>(frames_.size()), frame, place.function,
               outer.has_users_line || (is_users && has_line), outer.has_user || is_users});
}

void NativePartWriter::repeat(Shown shown) {
  log_.add(rank_, shown.frame);
  frames_.add(std::move(shown));
}

NativePartWriter::Shown NativePartWriter::shown_for(FrameId frame) const {
  if (frame == none<FrameId>) return {};
  if (!frames_.has(frame)) throw BadRecord("no earlier record declares its frame");
  return frames_[frame];
}

const std::string& NativePartWriter::own_text(TextId id) const {
  if (!own_texts_.has(id)) throw BadRecord("no earlier record declares its text");
  return own_texts_[id];
}

TextId NativePartWriter::text(std::string_view text) {
  if (text.empty()) return none<TextId>;
  if (const auto known = added_texts_.find(text); known != added_texts_.end()) return known->second;
  log_.add(rank_, Text{text});
  const auto id = id_at<TextId>(own_texts_.size() + added_texts_.size());
  return added_texts_[std::string(text)] = id;
}

}  // namespace rehearse::detail::call_log
