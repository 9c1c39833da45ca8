#include <cstdio>
#include <cstdlib>

#include "record/waiter/waiter.h"

int main(int count, char** words) try {
  using namespace rehearse::detail::waiter;
  const std::string_view role = count > 1 ? words[1] : "";
  if (role == "rank" && count == 3) wait_for_rank(words[2]);
  if (role == "keep" && count > 4) return keep(std::atoi(words[2]), words[3], words + 4);
  std::fputs("this program is only for `rehearse capture` to start\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "rehearse_waiter: %s\n", error.what());
  return 1;
}
