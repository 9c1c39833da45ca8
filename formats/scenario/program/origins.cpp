#include "formats/scenario/program/origins.h"

namespace rehearse::detail::program {

void Origins::move_to(const script::Call& call, PlanBuilder& plan) {
  const std::string_view path = call.text(0);
  const std::string_view text = call.has(2) ? call.text(2) : "";
  if (call.integer(1) < 1 || call.integer(1) > QuotedLines::most_lines) call.refuse(1, "from 1 to 1,000,000");
  if (text.find_first_of("\r\n") != std::string_view::npos) call.refuse(2, "a single line");
  call.heap.budget.spend_reading(path.size() + text.size());
  const std::uint64_t bytes_before = lines_.bytes();
  current_ = lines_.add(plan, path, static_cast<std::uint32_t>(call.integer(1)), text);
  call.heap.budget.spend_keeping(lines_.bytes() - bytes_before);
}

}  // namespace rehearse::detail::program
