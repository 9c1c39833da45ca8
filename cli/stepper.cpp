#include "cli/stepper.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/output.h"
#include "report/snapshot.h"

namespace rehearse::detail {

void step_through(const Playback& playback, std::size_t event, const std::vector<Rank>& ranks) {
  const Paint paint = paint_for(stdout);
  const bool is_typed = isatty(STDIN_FILENO) != 0;
  if (is_typed)
    print("Enter: next event   b: back   a: all ranks   NUMBER, WORDS or end: go there   q: quit\n");
  for (std::string command; (!is_typed || (print("> "), true)) && std::getline(std::cin, command);) {
    if (command == "q" || (command.empty() && event == playback.size())) return;
    try {
      event = command.empty()  ? event + 1
              : command == "b" ? event - std::min<std::size_t>(event, 1)
              : command == "a" ? event
                               : playback.find(command, event);
      const bool shows_one = ranks.empty() && event > 0 && (command.empty() || command == "b");
      print(as_text(playback.after(event, shows_one        ? std::vector{playback.rank_of(event)}
                                          : command == "a" ? std::vector<Rank>{}
                                                           : ranks),
                    paint));
    } catch (const InputError& error) {
      if (!is_typed) throw;
      print(paint.plain(error.cause()) + "\n");
    }
  }
  while (++event <= playback.size())
    print(fmt::format("{:>6}  {}\n", event, paint.plain(playback.text_of(event))));
}

}  // namespace rehearse::detail
