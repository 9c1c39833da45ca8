#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "record/log/code_places.h"
#include "record/log/log_file.h"

namespace rehearse::detail::call_log {

// The hand-overs that nobody waits for. A preloaded recorder logs one as any thread starts, since it cannot
// know whether that thread will make a call.
class IdleHandOvers {
 public:
  // It must be shown all of a rank's records before it is asked.
  void survey(const Framed& record);
  void finish_survey();

  // Asked once for each `HandOver`, in order.
  bool is_next_idle();
  // What a handle becomes when they are left out.
  HandleId renumbered(HandleId handle) const;

 private:
  std::uint32_t handles_ = 0;
  std::vector<HandleId> hand_overs_;
  std::set<HandleId> awaited_;
  std::vector<HandleId> idle_;
  std::size_t asked_ = 0;
};

// Copies the part of a preloaded recorder into a log, giving its frames their source lines.
class NativePartWriter {
 public:
  // The part's own texts are all written first, so that those of its frames can follow without a change of
  // ids.
  NativePartWriter(Rank rank, const Table<TextId, std::string>& texts, IdleHandOvers hand_overs,
                   CodePlaces& places, LogWriter& log);

  void add(const Framed& record);

 private:
  // A frame that would tell nothing is written as a copy of the last that is shown, which keeps all ids.
  struct Shown {
    FrameId id = none<FrameId>;
    Frame frame{.is_users = false};
    std::string function;
    bool has_users_line = false;  // It or one of its callers.
    bool has_user = false;        // Likewise, but an address will do.
    bool is_launch = false;       // A stub of nvcc's has led here, past the kernel's own frame.
  };

  void add_code(const CodeFrame& code);
  void add_python(const Frame& frame);
  void show(const Shown& outer, const CodePlace& place);
  void repeat(Shown shown);
  Shown shown_for(FrameId frame) const;
  const std::string& own_text(TextId id) const;
  TextId text(std::string_view text);

  template <class T>
  void add_wait(const Framed& record);

  Rank rank_;
  const Table<TextId, std::string>& own_texts_;
  IdleHandOvers hand_overs_;
  CodePlaces& places_;
  LogWriter& log_;
  std::map<std::string, TextId, std::less<>> added_texts_;
  Table<FrameId, Shown> frames_;
};

}  // namespace rehearse::detail::call_log
