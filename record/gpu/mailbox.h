#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rehearse::detail::gpu {

// How processes hand bytes to each other: as files in a folder that they share. No process holds a lock
// there, so any may die at any time.
class Mailbox {
 public:
  explicit Mailbox(std::string folder);

  // Leaves the bytes under each of the names, at the cost of one copy. It never waits for a reader.
  void post(std::span<const std::string> names, std::string_view bytes) const;
  // Whether this is the first call with that name, in any process.
  bool claim(const std::string& name) const;
  // Removes them, if they have come.
  std::optional<std::string> take(const std::string& name) const;

  // How often any process has posted or rung.
  std::uint32_t rings() const { return bell_->load(); }
  void ring() const;
  // Returns once `rings` is no longer `seen`, or sooner.
  void await_ring(std::uint32_t seen, std::chrono::milliseconds most) const;

 private:
  std::string folder_;
  std::atomic<std::uint32_t>* bell_;
};

}  // namespace rehearse::detail::gpu
