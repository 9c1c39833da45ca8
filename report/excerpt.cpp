#include "report/excerpt.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/stack.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_labels = 8;
constexpr std::uint32_t longest_whole_line = 100;
constexpr std::uint32_t context_before = 24;
constexpr std::uint32_t window_width = 72;

// Under a line such as `trainer.fit()`: the innermost frame of each of the last few files of libraries.
std::string frames_below(const Place& place, const std::string& lead) {
  constexpr std::size_t most_frames = 4;
  const std::vector<StackFrame> frames = frames_from_users_line(place.stack);
  std::vector<std::string_view> files;
  std::string text;
  for (auto frame = frames.rbegin(); frame != frames.rend() && files.size() < most_frames; ++frame) {
    if (frame->owner != FrameOwner::library || std::ranges::count(files, frame->file) > 0) continue;
    files.push_back(frame->file);
    text.insert(0, fmt::format("{}  in {}\n", lead, text_of(*frame)));
  }
  return text;
}

class Excerpt {
 public:
  Excerpt(std::span<const Label> labels, const Paint& paint)
      : primary_(labels.data()), margin_(margin_of(labels)), paint_(paint) {}

  void add(const Label& label) {
    const auto& [source, location, stack] = label.place;
    if (source != source_) add_heading(label.place);
    if (location.line == 0) {
      // An address in a program is still a place of its own.
      if (stack.table) text_ += fmt::format("{} {}\n", paint_.blue(margin_ + " |"), paint_.plain(label.text));
      return;
    }
    const std::string_view line = source->line(location.line);
    if (location.line != line_ || location.column + location.width > window_.last) add_line(line, location);
    const std::size_t indent =
        (window_.first > 1 ? 3 : 0) + character_count(shown_text(line, {window_.first, location.column}));
    const std::uint32_t last = std::min(location.column + location.width, window_.last);
    const std::size_t width =
        std::max<std::size_t>(character_count(shown_text(line, {location.column, last})), 1);
    const bool is_primary = &label == primary_;
    const std::string mark =
        std::string(width, is_primary ? '^' : '-') + (label.text.empty() ? "" : " ") + label.text;
    text_ += fmt::format("{} {}{}\n", paint_.blue(margin_ + " |"), std::string(indent, ' '),
                         is_primary ? paint_.red(mark) : paint_.blue(mark));
    text_ += frames_below(label.place, paint_.blue(margin_ + " |") + " " + std::string(indent, ' '));
  }

  void add_heading(const Place& place) {
    const Location& location = place.location;
    const std::string where = location.line == 0 ? "" : fmt::format(":{}:{}", location.line, location.column);
    text_ +=
        fmt::format("{} {}{}\n", paint_.blue(margin_ + "-->"), paint_.plain(place.source->path()), where);
    if (location.line != 0) text_ += paint_.blue(margin_ + " |") + "\n";
    source_ = place.source;
    line_ = 0;
  }

  std::string text() && { return std::move(text_); }

 private:
  void add_line(std::string_view line, const Location& location) {
    const auto length = static_cast<std::uint32_t>(character_count(line));
    const bool is_whole = length <= longest_whole_line;
    const std::uint32_t first =
        is_whole || location.column <= context_before + 4 ? 1 : location.column - context_before;
    window_ = {first, is_whole ? ~0U : first + window_width};
    line_ = location.line;
    text_ +=
        fmt::format("{} {}{}{}\n", paint_.blue(fmt::format("{:>{}} |", line_, margin_.size())),
                    first > 1 ? "..." : "", shown_text(line, window_), window_.last <= length ? "..." : "");
  }

  const Label* primary_;
  std::string margin_;
  Paint paint_;
  SharedSource source_;
  std::uint32_t line_ = 0;
  Columns window_{};
  std::string text_;
};

// For files that are known only by name, as those of a stack frame are.
std::string places_only(std::span<const Label> labels, const Paint& paint) {
  std::string text;
  for (const auto& [place, words, subject] : labels.first(std::min(labels.size(), most_labels))) {
    if (!place.source) continue;
    const std::string line = place.location.line == 0 ? "" : fmt::format(":{}", place.location.line);
    text += fmt::format("{} {}\n", paint.blue(margin_of(labels) + "-->"),
                        paint.plain(fmt::format("{}{}: {}", place.source->path(), line, words)));
    text += frames_below(place, margin_of(labels) + "    ");
  }
  return text;
}

}  // namespace

std::string shown_text(std::string_view line, Columns columns) {
  std::string text;
  for (std::uint32_t column = 1; column < columns.last && !line.empty(); ++column) {
    const std::string_view character = line.substr(0, std::max<std::size_t>(character_length(line), 1));
    if (column >= columns.first) text += character == "\t" ? " " : printable(character);
    line.remove_prefix(character.size());
  }
  return text;
}

std::string margin_of(std::span<const Label> labels) {
  std::uint32_t last_line = 0;
  for (const Label& label : labels) last_line = std::max(last_line, label.place.location.line);
  std::string margin(std::to_string(last_line).size(), ' ');
  return margin;
}

std::string excerpt(std::span<const Label> labels, const Paint& paint) {
  if (labels.empty() || !labels[0].place.source) return {};
  if (labels[0].place.source->text().empty() && !labels[0].text.empty()) return places_only(labels, paint);
  std::vector<const Label*> shown;
  for (const Label& label : labels.first(std::min(labels.size(), most_labels))) {
    if (label.place.source) shown.push_back(&label);
  }
  std::ranges::stable_sort(shown, {}, [&](const Label* label) {
    const auto is_in_its_file = [&](const Label& other) { return other.place.source == label->place.source; };
    return std::pair(std::ranges::find_if(labels, is_in_its_file) - labels.begin(), label->place.location);
  });
  Excerpt lines(labels, paint);
  lines.add_heading(labels[0].place);
  for (const Label* label : shown) lines.add(*label);
  return std::move(lines).text();
}

}  // namespace rehearse::detail
