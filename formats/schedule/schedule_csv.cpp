#include "formats/schedule/schedule_csv.h"

#include <fmt/core.h>

#include <charconv>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/schedule/csv.h"
#include "plan/causes/cause.h"
#include "plan/schedule/lower.h"

namespace rehearse::detail {
namespace {

// What we read and PyTorch does not.
using Habit = causes::UnloadableFile::Habit;

constexpr auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
char to_upper(char c) { return is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c; }
constexpr auto is_in_word = [](char c) { return c == '_' || is_lower(c) || (c >= 'A' && c <= 'Z'); };

// Removes the longest start of `text` whose characters all pass `test`, and returns it.
template <class Test>
std::string_view take_while(std::string_view& text, const Test& test) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(taken.size());
  return taken;
}

class Parser {
 public:
  Parser(SharedSource source, const Limits& limits) : source_(std::move(source)), limits_(limits) {}

  ParsedSchedule run(Encoding encoding) && {
    if (encoding != Encoding::utf8) {
      note(encoding == Encoding::utf16 ? Habit::utf16 : Habit::byte_order_mark, {1, 1});
    }
    const CsvDialect dialect = dialect_of(*source_);
    if (dialect.is_declared) note(Habit::separator_line, TextSpan{source_->line(1), 1}.location());
    // What follows the last line end is a line only if it holds something.
    const std::uint32_t lines =
        source_->line_count() - (source_->line(source_->line_count()).empty() ? 1 : 0);
    for (std::uint32_t line = dialect.is_declared ? 2 : 1; line <= lines; ++line) {
      read_row(line, dialect.separator);
    }
    if (rows_.empty())
      refuse({1, 1}, "the file has no actions; a schedule has a row such as `0F0,0B0` for each rank");
    if (dialect.separator != ',') note(Habit::separator, rows_[Rank{0}].front().location);
    refuse_old_spelling();
    Schedule schedule = infer_schedule(source_, std::move(rows_));
    if (schedule.is_compute_only) habits_.erase(Habit::blank_cell);
    return {std::move(schedule), warnings()};
  }

 private:
  [[noreturn]] void refuse(Location location, const std::string& cause) const {
    throw InputError({source_, location}, cause);
  }
  [[noreturn]] void refuse(const TextSpan& cell, std::string_view predicate) const {
    refuse(cell.location(), fmt::format("{} {}", ticked(cell.text), predicate));
  }
  void note(Habit habit, Location location) { habits_.try_emplace(habit, location); }

  bool has_read(Verb verb) const {
    return std::ranges::any_of(
        rows_, [&](const Row& row) { return std::ranges::find(row, verb, &Action::verb) != row.end(); });
  }

  std::vector<Finding> warnings() const {
    std::vector<Finding> findings;
    findings.reserve(habits_.size());
    for (const auto& [habit, location] : habits_) {
      findings.push_back({.kind = Kind::invalid_schedule,
                          .severity = Severity::warning,
                          .cause = because(causes::UnloadableFile{habit, {source_, location}})});
    }
    return findings;
  }

  // PyTorch once wrote B for the input gradient alone. Such a file has no I, and a later W for each B. Among
  // whole backwards, a stray W is an ordinary fault.
  void refuse_old_spelling() const {
    if (!has_read(Verb::weight_gradient) || has_read(Verb::input_gradient)) return;
    const Action* first = nullptr;
    std::set<std::pair<Stage, std::uint32_t>> without_weight_gradient;
    for (const Row& row : rows_) {
      for (const Action& action : row) {
        if (action.verb == Verb::weight_gradient)
          without_weight_gradient.erase({action.stage, action.microbatch});
        if (action.verb != Verb::backward) continue;
        without_weight_gradient.emplace(action.stage, action.microbatch);
        if (!first) first = &action;
      }
    }
    if (!first || !without_weight_gradient.empty()) return;
    refuse(first->location,
           fmt::format(
               "`{}` has the old spelling of I, since a W follows every B and the file has no I; PyTorch "
               "reads B as the whole backward, so change every B to I, but not those of SEND_B and RECV_B",
               name_of(*first)));
  }

  void read_row(std::uint32_t line, char separator) {
    row_.clear();
    std::optional<Location> blank;
    for_each_cell(source_, line, separator, [&](const CsvCell& cell) {
      if (cell.has_space_before_quote) note(Habit::space_before_quote, cell.content.location());
      if (cell.content.text.starts_with('(')) {
        read_overlap(cell.content, row_);
      } else if (!cell.content.text.empty()) {
        row_.push_back(read_action(cell.content));
      } else if (!blank) {
        blank = cell.content.location();
      }
    });
    if (row_.empty()) return note(Habit::blank_line, {line, 1});
    if (blank) note(Habit::blank_cell, *blank);
    if (rows_.size() == limits_.ranks.most) refuse({line, 1}, limits_.ranks.refusal("the schedule"));
    rows_.add(row_);
  }

  void read_overlap(const TextSpan& cell, Row& row) {
    const std::size_t close = cell.text.find(')');
    const std::size_t first = row.size();
    if (close != std::string_view::npos && in_capitals(cell.text.substr(close + 1), cell) == "OVERLAP_F_B") {
      for (TextSpan rest = cell.first(close).after(1); !rest.text.empty();) {
        const std::size_t end = std::min(rest.text.find(';'), rest.text.size());
        if (const TextSpan part = rest.first(end).trimmed(); !part.text.empty()) {
          row.push_back(read_action(part));
          row.back().overlaps_previous = row.size() > first + 1;
        }
        rest = rest.after(std::min(end + 1, rest.text.size()));
      }
    }
    if (row.size() == first) refuse(cell, "is not an overlap, which looks like `(0F3;3B1)OVERLAP_F_B`");
  }

  Action read_action(const TextSpan& cell) {
    if (++actions_ > limits_.tasks.most) refuse(cell.location(), limits_.tasks.refusal("the schedule"));
    std::string_view rest = cell.text;
    const std::string_view stage = take_while(rest, is_digit);
    const std::string_view word = take_while(rest, is_in_word);
    const std::string_view microbatch = take_while(rest, is_digit);
    if (stage.empty() || word.empty()) {
      refuse(cell,
             "is not an action such as `0F1` or `2SEND_B3`; a schedule is one row of actions for each rank, "
             "with no title, header, row names or comments");
    }
    const Verb verb = read_verb(word, cell);
    if (has_microbatch(verb) && microbatch.empty()) {
      refuse(cell, fmt::format("needs a micro-batch number right after {}", ticked(word)));
    }
    if (!rest.empty()) {
      refuse(cell,
             fmt::format("has {} after its action, which PyTorch would silently drop; give each action a "
                         "cell of its own",
                         ticked(rest)));
    }
    return {Stage{read_number(stage, cell)}, verb, has_microbatch(verb) ? read_number(microbatch, cell) : 0,
            cell.location()};
  }

  Verb read_verb(std::string_view word, const TextSpan& cell) {
    const auto names = verb_names();
    // Their ends tell most names apart.
    const auto exact = std::ranges::find_if(names, [&](std::string_view name) {
      return name.back() == word.back() && name.front() == word.front() && name == word;
    });
    return exact != names.end() ? id_at<Verb>(exact - names.begin()) : read_misspelt_verb(word, cell);
  }

  [[gnu::noinline]] Verb read_misspelt_verb(std::string_view word, const TextSpan& cell) {
    const std::string name = in_capitals(word, cell);
    if (name == "BW") {
      refuse(cell,
             "has the old spelling, which PyTorch no longer reads; in such a file, change every B to I and "
             "then every BW to B");
    }
    return id_at<Verb>(position_among(verb_names(), name, "action", {source_, cell.location()}));
  }

  std::string in_capitals(std::string_view word, const TextSpan& cell) {
    std::string capitals(word);
    std::ranges::transform(capitals, capitals.begin(), to_upper);
    if (capitals != word) note(Habit::lower_case, cell.location());
    return capitals;
  }

  std::uint32_t read_number(std::string_view digits, const TextSpan& cell) const {
    std::int32_t number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc{}) {
      refuse(cell, "has a number that is too large for a stage or a micro-batch");
    }
    return static_cast<std::uint32_t>(number);
  }

  SharedSource source_;
  const Limits& limits_;
  Table<Rank, Row> rows_;
  Row row_;  // The one being read. Only this grows, and each copy takes just the room that it needs.
  std::uint64_t actions_ = 0;
  std::map<Habit, Location> habits_;
};

}  // namespace

ParsedSchedule parse_schedule(const DecodedText& text, const Limits& limits) {
  return Parser(text.source, limits).run(text.encoding);
}

Scenario read_schedule(const std::string& path, const ReadOptions& options) {
  return read_schedule(decode_text(path, read_file(path, options.limits.file_bytes)), options);
}

Scenario read_schedule(const DecodedText& text, const ReadOptions& options) {
  if (!options.params.empty()) {
    throw InputError({text.source}, fmt::format("a schedule has no parameters, so {} cannot be set",
                                                ticked(options.params.front().first)));
  }
  const auto parsed = std::make_shared<const ParsedSchedule>(parse_schedule(text, options.limits));
  // Under gloo's rules a transfer holds up nothing but its consumer.
  const bool are_free = options.implied_transfers_are_free && parsed->schedule.is_compute_only;
  const Backend backend = options.backend.value_or(are_free ? Backend::gloo : Backend::nccl);
  const auto lower = [parsed, backend, limits = options.limits](const Picker&) {
    Job job = lower_schedule(parsed->schedule, backend, limits);
    job.findings.insert(job.findings.end(), parsed->warnings.begin(), parsed->warnings.end());
    return job;
  };
  return {.lower = lower, .backend = backend};
}

}  // namespace rehearse::detail
