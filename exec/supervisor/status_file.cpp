#include "exec/supervisor/status_file.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.h"

namespace rehearse::detail {
namespace {

// Each field is one byte, so no reader sees half of a write. The status is stored plus one.
enum StatusField : std::uint8_t { heartbeat_field, status_field };
using StatusBytes = std::array<char, 2>;

void write_status_field(const std::string& path, StatusField field, int value) {
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
      .seekp(field)
      .put(static_cast<char>(value));
}

}  // namespace

StatusFile StatusFile::make(std::string path) {
  const StatusBytes bytes{};
  if (!std::ofstream(path, std::ios::binary).write(bytes.data(), bytes.size()).flush())
    throw MachineError(
        fmt::format("cannot write {}: {}; TMPDIR says where it goes", path, std::strerror(errno)));
  return StatusFile(std::move(path));
}

std::optional<StatusFile> StatusFile::of_launcher() {
  if (const char* path = std::getenv(variable)) return StatusFile(path);
  return std::nullopt;
}

StatusFile::Contents StatusFile::read() const {
  StatusBytes bytes{};
  std::ifstream(path_, std::ios::binary).read(bytes.data(), bytes.size());
  Contents contents{.heartbeats = static_cast<std::uint8_t>(bytes[heartbeat_field])};
  if (bytes[status_field] != 0) contents.status = static_cast<std::uint8_t>(bytes[status_field]) - 1;
  return contents;
}

void StatusFile::write_heartbeat() const {
  write_status_field(path_, heartbeat_field, read().heartbeats % UINT8_MAX + 1);
}

void StatusFile::write_status(int status) const { write_status_field(path_, status_field, status + 1); }

}  // namespace rehearse::detail
