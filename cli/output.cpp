#include "cli/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "report/json.h"
#include "report/text.h"

namespace rehearse::detail {

Paint paint_for(std::FILE* stream) {
  const auto setting = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value ? value : "");
  };
  return {isatty(fileno(stream)) != 0 && setting("NO_COLOR").empty() && setting("TERM") != "dumb"};
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw MachineError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

int print_result(const Result& result, bool as_json) {
  print(as_json ? detail::as_json(result) : as_text(result, paint_for(stdout)));
  if (result.verdict == Verdict::violated) return exit_violated;
  return result.verdict == Verdict::inconclusive ? exit_inconclusive : exit_success;
}

int print_error(const std::exception& error, bool as_json) {
  const auto* input = dynamic_cast<const InputError*>(&error);
  const InputError shown =
      input ? *input
            : InputError(dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what());
  std::fputs(as_text(shown, paint_for(stderr)).c_str(), stderr);
  if (as_json) std::fputs(error_as_json(shown.cause(), shown.place()).c_str(), stdout);
  return input ? exit_bad_input : exit_machine;
}

}  // namespace rehearse::detail
