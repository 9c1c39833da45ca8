#include "report/fuzz_summary.h"

#include <fmt/core.h>

#include <vector>

namespace rehearse::detail {

std::uint64_t FuzzSummary::runs() const {
  std::uint64_t runs = 0;
  for (const auto& [family, count] : cases) runs += count;
  return runs;
}

std::string as_text(const FuzzSummary& summary, const Paint& paint) {
  constexpr std::size_t longest_shown = 3000;
  std::string text;
  if (const auto& failure = summary.failure) {
    text += fmt::format("{} case {} breaks this property: {}\n  {}\n", paint.red("error:"), failure->number,
                        paint.bold(failure->property), paint.plain(failure->message));
    for (std::string_view rest = failure->text; failure->text.size() <= longest_shown && !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size() - 1);
      text += paint.blue("  | ") + paint.plain(rest.substr(0, end)) + "\n";
      rest.remove_prefix(end + 1);
    }
    if (!failure->path.empty())
      text += fmt::format("{} {}\n", paint.bold("saved:"), paint.plain(failure->path));
    text += fmt::format("{} add --seed {} --case {}\n\n", paint.bold("to repeat it:"), summary.seed,
                        failure->number);
  }
  for (const auto& [property, count] : summary.properties)
    text += fmt::format("{:>10}  {}\n", with_commas(count), property);
  std::vector<std::string> families;
  families.reserve(summary.cases.size());
  for (const auto& [family, count] : summary.cases) families.push_back(counted(count, family));
  return fmt::format(
      "{}{} {}, from seed {}\n{} {} (for these cases and properties, which test rehearse itself)\n", text,
      paint.bold("cases:"), listed(families), summary.seed, paint.bold("verdict:"),
      summary.failure ? paint.red("violated") : paint.green("passed"));
}

}  // namespace rehearse::detail
