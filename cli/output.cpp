#include "cli/output.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/time_limit.h"
#include "exec/supervisor/launcher.h"
#include "report/json.h"
#include "report/text.h"

namespace rehearse::detail {

namespace {

constexpr const char* ranks_width_variable = "REHEARSE_RANKS_TERMINAL_WIDTH";

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool is_terminal(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && (!launched_rank() || !setting(ranks_width_variable).empty());
}

}  // namespace

Paint paint_for(std::FILE* stream) {
  return {is_terminal(stream) && setting("NO_COLOR").empty() && setting("TERM") != "dumb"};
}

std::optional<std::size_t> terminal_width() {
  constexpr std::size_t usual_width = 80;
  if (!is_terminal(stdout)) return std::nullopt;
  if (launched_rank()) return std::strtoul(setting(ranks_width_variable).data(), nullptr, 10);
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual_width;
}

void tell_ranks_of_terminal() {
  if (const auto width = terminal_width()) setenv(ranks_width_variable, std::to_string(*width).c_str(), 1);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw MachineError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

int status_of(Verdict verdict) {
  if (verdict == Verdict::violated) return exit_violated;
  return verdict == Verdict::inconclusive ? exit_inconclusive : exit_success;
}

int print_error(const std::exception& error, bool as_json) {
  const auto* input = dynamic_cast<const InputError*>(&error);
  const InputError shown =
      input ? *input
            : InputError(dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what());
  std::fputs(as_text(shown, paint_for(stderr)).c_str(), stderr);
  if (as_json) std::fputs(error_as_json(shown.cause(), shown.place()).c_str(), stdout);
  if (dynamic_cast<const OutOfTime*>(&error)) return exit_inconclusive;
  return input ? exit_bad_input : exit_machine;
}

}  // namespace rehearse::detail
