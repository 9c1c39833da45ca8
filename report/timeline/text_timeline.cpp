#include "report/timeline/text_timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

namespace rehearse::detail {
namespace {

// Other characters may take two cells, or none.
std::string in_ascii(std::string_view name, std::size_t most) {
  std::string text;
  for (const char c : printable(name)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x80 || byte >= 0xC0) text += byte < 0x80 ? c : '?';
  }
  return text.size() <= most ? text : text.substr(0, most - 1) + "~";
}

// From the fullest picture to the barest.
enum class Detail : std::uint8_t { everything, kernels, initials };

class TextPainter {
 public:
  TextPainter(const Timeline& timeline, Detail detail) : timeline_(timeline), detail_(detail) {
    if (!timeline.markings.empty()) {
      for (const auto& mark : timeline.markings[0].marks) marked_.insert(mark.span);
    }
    for (const SpanId id : spans_in_order(timeline)) {
      if (!is_shown(id)) continue;
      const Timeline::Span& span = timeline.spans[id];
      rows_[span.row].push_back(id);
      ending_at_.resize(std::max<std::size_t>(ending_at_.size(), span.to + 1));
      ending_at_[span.to].push_back(id);
      heading_width_ = std::max(heading_width_, heading_of(span.row).size());
    }
  }

  // Takes the largest scale of time that fits.
  bool fit(std::size_t width) {
    constexpr std::size_t most_rows = 16;
    constexpr int largest_scale = 8;
    if (rows_.empty() || rows_.size() > most_rows) return false;
    double shortest = timeline_.times.back();
    for (const Timeline::Span& span : timeline_.spans) {
      if (span.sort == Timeline::Sort::kernel && duration_of(span) > 0)
        shortest = std::min(shortest, duration_of(span));
    }
    const auto fits_with = [&](double cells_per_time) {
      lay_out(cells_per_time);
      return static_cast<double>(heading_width_ + 2) + edges_.back() <= static_cast<double>(width);
    };
    for (int scale = timeline_.has_times && shortest > 0 ? largest_scale : 0; scale > 0; --scale) {
      if (fits_with(scale / shortest)) return true;
    }
    // Times in seconds differ by orders of magnitude, so the shortest may have to do without a cell of its
    // own.
    for (std::size_t cells = timeline_.unit == "s" && shortest > 0 ? width : 0; cells > 0;
         cells = cells * 3 / 4) {
      if (fits_with(static_cast<double>(cells) / timeline_.times.back())) return true;
    }
    return fits_with(0);
  }

  std::string paint(const Paint& paint) const {
    std::string text;
    for (const auto& [row, spans] : rows_) {
      std::string cells;
      std::string carets;
      std::size_t filled = 0;
      for (const SpanId id : spans) {
        const Timeline::Span& span = timeline_.spans[id];
        const std::size_t width = edge(span.to) - edge(span.from);
        cells += std::string(edge(span.from) - filled, ' ') + coloured(id, bar_of(id, width), paint);
        filled = edge(span.to);
        if (marked_.contains(id))
          carets += std::string(edge(span.from) - carets.size(), ' ') + std::string(width, '^');
      }
      text += paint.blue(fmt::format("{:<{}} |", heading_of(row), heading_width_)) + cells + "\n";
      if (!carets.empty())
        text += paint.blue(std::string(heading_width_, ' ') + " |") + paint.red(carets) + "\n";
    }
    return text;
  }

  std::string legend() const {
    std::set<Timeline::State> states;
    for (const auto& [row, spans] : rows_) {
      for (const SpanId id : spans) states.insert(timeline_.spans[id].state);
    }
    std::string text;
    if (states.contains(Timeline::State::stuck)) text += "  [a>>> never finishes";
    if (states.contains(Timeline::State::unstarted)) text += "  (a) never starts";
    return marked_.empty() ? text : text + "  ^^^ the finding";
  }

 private:
  double duration_of(const Timeline::Span& span) const {
    return span.state == Timeline::State::done ? timeline_.times[span.to] - timeline_.times[span.from] : 0;
  }

  bool is_shown(SpanId id) const {
    const Timeline::Span& span = timeline_.spans[id];
    if (marked_.contains(id)) return true;
    if (span.state == Timeline::State::unstarted) return false;
    if (detail_ == Detail::everything || !timeline_.has_times) return true;
    return span.sort == Timeline::Sort::kernel && duration_of(span) > 0;
  }

  std::string heading_of(RowId row) const {
    constexpr std::size_t longest_name = 16;
    return fmt::format("rank {} {}", index(timeline_.rows[row].rank),
                       in_ascii(timeline_.rows[row].name, longest_name));
  }

  std::string whole_bar_of(SpanId id) const {
    constexpr std::size_t longest_name = 20;
    const Timeline::Span& span = timeline_.spans[id];
    const std::string name = in_ascii(span.name, longest_name);
    if (span.state == Timeline::State::unstarted) return "(" + name + ")";
    return "[" + name + (span.state == Timeline::State::stuck ? ">>>" : "]");
  }

  bool is_spelt_out(SpanId id) const { return detail_ != Detail::initials || marked_.contains(id); }

  // Where names do not fit, "3F12" is shortened to "F12", or to "F".
  std::string bar_of(SpanId id, std::size_t width) const {
    const Timeline::Span& span = timeline_.spans[id];
    std::string bar = whole_bar_of(id);
    if (is_spelt_out(id))
      return bar.insert(bar.size() - 1, width - bar.size(), span.state == Timeline::State::stuck ? '>' : '-');
    const auto letter = std::ranges::find_if(bar, [](unsigned char c) { return std::isalpha(c) != 0; });
    const std::string number = span.microbatch == Timeline::no_number ? "" : std::to_string(span.microbatch);
    bar = std::string(1, letter == bar.end() ? '#' : *letter) + (number.size() < width ? number : "");
    return bar + std::string(width - bar.size(), span.state == Timeline::State::stuck ? '>' : '-');
  }

  std::string coloured(SpanId id, const std::string& bar, const Paint& paint) const {
    const std::uint32_t microbatch = timeline_.spans[id].microbatch;
    if (marked_.contains(id)) return paint.red(bar);
    return microbatch == Timeline::no_number ? paint.plain(bar) : paint.in_series(microbatch, bar);
  }

  // Each column begins as far left as the time and the names allow.
  void lay_out(double cells_per_time) {
    edges_.assign(ending_at_.size(), 0);
    for (std::size_t column = 1; column < edges_.size(); ++column) {
      const double time =
          column <= timeline_.end() ? timeline_.times[column] - timeline_.times[column - 1] : 0;
      edges_[column] = edges_[column - 1] + time * cells_per_time;
      for (const SpanId id : ending_at_[column]) {
        const std::size_t least =
            edge(timeline_.spans[id].from) + (is_spelt_out(id) ? whole_bar_of(id).size() : 1);
        edges_[column] = std::max(edges_[column], static_cast<double>(least));
      }
    }
  }

  std::size_t edge(std::size_t column) const {
    constexpr double far_too_wide = 1e9;
    return static_cast<std::size_t>(std::min(edges_[column], far_too_wide));
  }

  const Timeline& timeline_;
  Detail detail_;
  std::set<SpanId> marked_;
  std::map<RowId, std::vector<SpanId>> rows_;
  std::vector<std::vector<SpanId>> ending_at_;
  std::size_t heading_width_ = 0;
  std::vector<double> edges_;
};

}  // namespace

std::string as_text(const Timeline& timeline, std::size_t width, const Paint& paint) {
  for (const Detail detail : {Detail::everything, Detail::kernels, Detail::initials}) {
    TextPainter painter(timeline, detail);
    if (!painter.fit(width)) continue;
    const std::string legend = painter.legend();
    return painter.paint(paint) + (legend.empty() || legend.size() > width ? "" : legend + "\n");
  }
  return {};
}

}  // namespace rehearse::detail
