#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/id.h"
#include "base/source.h"

namespace rehearse::detail {

enum class RowId : std::uint32_t {};
enum class SpanId : std::uint32_t {};

// What every picture is drawn from: one run, or the logs of one job.
//
// It is laid out over columns. Column c begins at `times[c]`, and several share one time where work that
// takes no time follows other such work. The columns from `end()` on hold what never finishes or never
// starts.
struct Timeline {
  static constexpr std::uint32_t no_number = ~0U;

  enum class Sort : std::uint8_t { kernel, call, io, control };
  enum class State : std::uint8_t { done, stuck, unstarted };

  struct Row {
    Rank rank;
    std::string name;
  };

  struct Span {
    RowId row;
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::string name;
    Place place;
    std::uint32_t microbatch = no_number;
    std::uint32_t step = no_number;
    std::uint32_t collective = no_number;  // Shared by the members of one.
    Sort sort = Sort::kernel;
    State state = State::done;
  };

  // A message, from its send to its receive, or with `words` a link of a finding.
  struct Arrow {
    SpanId from;
    SpanId to;
    std::string words = {};
  };

  // One finding, as far as it shows here.
  struct Marking {
    struct Mark {
      SpanId span;
      std::uint32_t label = no_number;  // Among the finding's.
    };
    std::vector<Mark> marks;
    std::vector<Arrow> links;
  };

  // What a rank holds from this column on.
  struct Level {
    std::uint32_t column;
    std::uint64_t bytes;
  };

  // An input or an output of the job, and the type that each rank holds of it.
  struct Port {
    std::string role;
    std::string name;
    std::map<Rank, std::string> types;
  };

  std::uint32_t end() const { return static_cast<std::uint32_t>(times.size() - 1); }
  Rank rank_of(SpanId span) const { return rows[spans[span].row].rank; }

  std::vector<double> times{0};
  std::string unit;       // Of the times: "s", or empty for that of costs.
  bool has_times = true;  // Else they only count columns.
  std::string ending;     // What happens at `end()`, if the job does not just finish.
  std::uint32_t ranks = 0;
  Table<RowId, Row> rows;  // By rank.
  Table<SpanId, Span> spans;
  std::vector<Arrow> messages;
  std::vector<Marking> markings;  // For the first findings, in their order.
  std::map<Rank, std::vector<Level>> memory;
  std::optional<std::uint64_t> memory_limit;
  std::vector<Port> ports;
  std::vector<std::string> notes;
};

// No more findings than this are drawn.
constexpr std::size_t most_markings = 50;

std::string_view name_of(Timeline::Sort sort);
std::string_view name_of(Timeline::State state);

// By row, and then from left to right.
std::vector<SpanId> spans_in_order(const Timeline& timeline);

// Splits each row into as many as it takes for no two spans to overlap, and drops those that are empty.
void untangle_rows(Timeline& timeline);

// With about `most` spans, and a note on what is gone. It keeps what is marked, and what is nearest to that.
Timeline cut_down(const Timeline& whole, std::size_t most);

}  // namespace rehearse::detail
