#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "record/gpu/work_queue.h"
#include "record/process/guard.h"

namespace rehearse::detail::gpu {

// The pinned and managed bytes that streams have been given, and that no thread has waited for since. They
// are watched, so that the program's own access to one gets into the log.
class PinnedUses {
 public:
  explicit PinnedUses(recorder::AccessCallback on_access) : on_access_(std::move(on_access)) {}

  void add(const Span& span, std::size_t stream, WorkId work);
  // A thread has waited for this work. Returns the bytes that it wrote.
  std::vector<Span> settle(const Clock& clock);
  // Whether some work writes these bytes.
  bool is_written(const Span& span) const;
  // An access ends a watch, so the next use of these bytes needs a new one.
  void stop_watching(const Span& span);
  void stop_watching_for_ever();

 private:
  using Key = std::tuple<std::uintptr_t, std::uintptr_t, bool, std::size_t>;  // A span and a stream.
  struct Use {
    Span span;
    std::size_t stream = 0;
    WorkId work{};
    std::optional<recorder::WatchId> watch;

    void end_watch();
  };

  recorder::AccessCallback on_access_;
  std::map<Key, Use> uses_;
  bool watches_ = true;
};

}  // namespace rehearse::detail::gpu
