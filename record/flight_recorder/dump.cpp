#include "record/flight_recorder/dump.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/flight_recorder/plain.h"

namespace rehearse::detail::dumps {
namespace {

using Items = std::span<const Plain>;

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

bool is_torch_frame(std::string_view file) {
  return file.empty() || file.starts_with("torch/") || file.find("/torch/") != std::string_view::npos;
}

// The fields of an entry that matter.
struct Entry {
  std::int64_t record = -1;
  std::int64_t group_id = -1;
  std::int64_t message_sequence = 0;
  std::int64_t operation_count = 0;
  bool is_message = false;
  std::string_view name;
  Items group;
  Items input_dtypes;
  Items output_dtypes;
  Items frames;
  LoggedCall call{.sequence = -1};
};

// The counters of a group's latest entry.
struct GroupCounters {
  std::int64_t collectives = 0;
  std::int64_t messages = 0;
  std::int64_t counted_batches = 0;  // Those that `collectives` takes in.
};

class DumpReader {
 public:
  // Through its memo a small pickle can stand for a vast value, so every look at one is paid for.
  explicit DumpReader(std::size_t bytes) : steps_left_(1'000'000 + 64 * std::uint64_t{bytes}) {}

  Dump read(const Plain& top) && {
    const Items fields = dict(top, "a dump");
    const Plain config = find(fields, "pg_config");
    const Plain entries = find(fields, "entries");
    if (is_null(find(fields, "version")) || (is_null(config) && is_null(entries)))
      throw InputError("this is not a Flight Recorder dump");
    check_version(text(find(fields, "version"), "`version`"));
    for_each_pair(config, "`pg_config`",
                  [&](std::string_view name, const Plain& row) { read_config(name, row); });
    const Items log = list(entries, "`entries`");
    dump_.calls.reserve(log.size());
    for (std::size_t position = 0; position < log.size(); ++position) {
      try {
        add(read_entry(log[position]), position);
      } catch (const InputError& error) {
        throw InputError(fmt::format("entry {}: {}", position, error.cause()));
      }
    }
    // Nothing follows the last entry, so only the rest of the log can show that entries are left out.
    end_batch(!has_completed_ && (!dump_.is_whole || batch_entries_ > 1));
    read_status(find(fields, "pg_status"), log.empty());
    return std::move(dump_);
  }

 private:
  static bool is_null(const Plain& value) { return std::holds_alternative<std::monostate>(value); }

  void check_version(std::string_view version) {
    const auto major = integer_in(version.substr(0, version.find('.')));
    if (major != 2)
      throw InputError(fmt::format("the dump has format {}, and only 2.x is read", ticked(version)));
    is_old_format_ = integer_in(version.substr(version.find('.') + 1)) < 5;
  }

  void spend(std::size_t steps) {
    if (steps > steps_left_) throw InputError("the pickle expands far beyond its own size");
    steps_left_ -= steps;
  }

  // Null counts as empty.
  Items items(const Plain& value, bool is_dict, std::string_view subject) {
    if (is_null(value)) return {};
    Container* const* container = std::get_if<Container*>(&value);
    if (!container || (*container)->is_dict != is_dict)
      throw InputError(fmt::format("{} must be a {}", subject, is_dict ? "dict" : "list"));
    spend((*container)->items.size());
    return (*container)->items;
  }
  Items list(const Plain& value, std::string_view subject) { return items(value, false, subject); }
  Items dict(const Plain& value, std::string_view subject) { return items(value, true, subject); }

  std::string_view text(const Plain& value, std::string_view subject) {
    if (is_null(value)) return {};
    const auto* string = std::get_if<std::string_view>(&value);
    if (!string) throw InputError(fmt::format("{} must be a string", subject));
    spend(string->size());
    return *string;
  }

  // JSON has some numbers as strings.
  std::int64_t integer(const Plain& value, std::string_view subject) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
    if (std::holds_alternative<std::string_view>(value)) {
      if (const auto number = integer_in(text(value, subject))) return *number;
    }
    throw InputError(fmt::format("{} must be an integer", subject));
  }

  static Plain find(Items fields, std::string_view key) {
    for (std::size_t i = 0; i < fields.size(); i += 2) {
      const auto* name = std::get_if<std::string_view>(&fields[i]);
      if (name && *name == key) return fields[i + 1];
    }
    return {};
  }

  template <class Visit>
  void for_each_pair(const Plain& value, std::string_view subject, const Visit& visit) {
    const Items fields = dict(value, subject);
    for (std::size_t i = 0; i < fields.size(); i += 2) {
      if (const auto* key = std::get_if<std::string_view>(&fields[i])) visit(*key, fields[i + 1]);
    }
  }

  LocalGroupId group_named(std::string_view name) {
    spend(name.size());
    const auto [entry, is_new] = groups_.try_emplace(name);
    if (is_new) entry->second = dump_.groups.add({.name = std::string(name)});
    return entry->second;
  }

  void read_config(std::string_view name, const Plain& row) {
    const Items fields = dict(row, "a row of `pg_config`");
    const std::string_view members = text(find(fields, "ranks"), "a group's `ranks`");
    if (name.empty()) {
      dump_.unnamed_members = members;
      return;
    }
    LoggedGroup& group = dump_.groups[group_named(name)];
    group.description = text(find(fields, "desc"), "a group's `desc`");
    if (members != "[]") group.members = members;
  }

  std::int64_t elements(const Plain& shapes) {
    std::int64_t total = 0;
    for (const Plain& shape : list(shapes, "a list of sizes")) {
      std::int64_t count = 1;
      bool overflows = false;
      for (const Plain& axis : list(shape, "a shape"))
        overflows |= __builtin_mul_overflow(count, integer(axis, "a size"), &count) || count < 0;
      if (overflows || __builtin_add_overflow(total, count, &total))
        throw InputError("a size is out of range");
    }
    return total;
  }

  // Inlined, most comparisons of a key end at its length.
  [[gnu::flatten]] Entry read_entry(const Plain& value) {
    Entry entry;
    LoggedCall& call = entry.call;
    for_each_pair(value, "it", [&](std::string_view key, const Plain& field) {
      if (key == "record_id") {
        entry.record = integer(field, "`record_id`");
      } else if (key == "pg_id") {
        entry.group_id = integer(field, "`pg_id`");
      } else if (key == "process_group") {
        entry.group = list(field, "`process_group`");
      } else if (key == "collective_seq_id") {
        call.sequence = integer(field, "`collective_seq_id`");
      } else if (key == "p2p_seq_id") {
        entry.message_sequence = integer(field, "`p2p_seq_id`");
      } else if (key == "op_id") {
        entry.operation_count = integer(field, "`op_id`");
      } else if (key == "is_p2p") {
        entry.is_message = field == Plain(true);
      } else if (key == "profiling_name") {
        entry.name = text(field, "`profiling_name`");
      } else if (key == "time_created_ns") {
        call.created_ns = integer(field, "`time_created_ns`");
      } else if (key == "input_sizes") {
        call.inputs = elements(field);
      } else if (key == "output_sizes") {
        call.outputs = elements(field);
      } else if (key == "input_dtypes") {
        entry.input_dtypes = list(field, "`input_dtypes`");
      } else if (key == "output_dtypes") {
        entry.output_dtypes = list(field, "`output_dtypes`");
      } else if (key == "frames") {
        entry.frames = list(field, "`frames`");
      } else if (key == "state") {
        const std::string_view state = text(field, "`state`");
        if (state == "completed") call.state = CallState::completed;
        if (state == "started") call.state = std::max(call.state, CallState::started);
      } else if (key == "retired" && field == Plain(true)) {
        call.state = std::max(call.state, CallState::retired);
      }
    });
    if (entry.group.empty() || entry.name.empty() || call.sequence < 0)
      throw InputError("it needs `process_group`, `profiling_name` and `collective_seq_id`");
    if (call.sequence > std::int64_t{1} << 60) throw InputError("`collective_seq_id` is out of range");
    return entry;
  }

  // The innermost frames that are the user's.
  template <class Visit>
  void for_each_frame(Items frames, const Visit& visit) {
    std::size_t left = 4;
    for (const Plain& frame : frames) {
      const Items fields = dict(frame, "a frame");
      const std::string_view file = text(find(fields, "filename"), "a frame's `filename`");
      if (is_torch_frame(file)) continue;
      const std::int64_t line =
          std::clamp<std::int64_t>(integer(find(fields, "line"), "a frame's `line`"), 0, 1 << 30);
      visit(file, text(find(fields, "name"), "a frame's `name`"), static_cast<std::uint32_t>(line));
      if (--left == 0) return;
    }
  }

  OriginId origin_of(const Entry& entry, std::string_view backend, std::string_view operation) {
    const Items dtypes = entry.input_dtypes.empty() ? entry.output_dtypes : entry.input_dtypes;
    std::uint64_t hash = mix(hash_bytes(backend), hash_bytes(operation));
    for (const Plain& dtype : dtypes) hash = mix(hash, hash_bytes(text(dtype, "a dtype")));
    for_each_frame(entry.frames, [&](std::string_view file, std::string_view, std::uint32_t line) {
      hash = mix(mix(hash, hash_bytes(file)), line);
    });
    const auto [known, is_new] = origins_.try_emplace(hash);
    if (!is_new) return known->second;
    Origin origin{.operation = std::string(operation),
                  .known = operation_named(operation),
                  .is_of_hook = backend == "c10d"};
    const bool is_known =
        origin.known && (origin.is_of_hook || backend == "gloo" || backend.ends_with("ccl"));
    if (!is_known && dump_.unknown_name.empty()) dump_.unknown_name = entry.name;
    std::string_view last;
    for (const Plain& dtype : dtypes) {
      const std::string_view name = text(dtype, "a dtype");
      if (std::exchange(last, name) != name)
        origin.dtypes.append(origin.dtypes.empty() ? "" : ", ").append(name);
    }
    for_each_frame(entry.frames, [&](std::string_view file, std::string_view function, std::uint32_t line) {
      origin.stack.push_back({std::string(file), std::string(function), line});
    });
    return known->second = dump_.origins.add(std::move(origin));
  }

  // From "send 0->3" or "recv 3<-0", which both put this rank first. A hook logs neither number.
  static void read_ends(std::string_view name, LoggedGroup& group, LoggedCall& call) {
    const auto position_in = [](std::string_view digits) {
      const auto number = integer_in(digits);
      return number && *number >= 0 && *number < (1 << 30) ? static_cast<std::uint32_t>(*number) : ~0U;
    };
    call.form = name.starts_with("send") ? Form::send : Form::receive;
    const std::string_view ends = name.substr(name.find(' ') + 1);
    const std::size_t arrow = ends.find(call.form == Form::send ? "->" : "<-");
    if (arrow == std::string_view::npos) return;
    group.position = position_in(ends.substr(0, arrow));
    call.peer = position_in(ends.substr(arrow + 2));
  }

  void add(Entry entry, std::size_t position) {
    LoggedCall& call = entry.call;
    dump_.is_whole = dump_.is_whole && std::cmp_equal(entry.record, position);
    has_completed_ = has_completed_ || call.state == CallState::completed;
    call.group = group_named(text(entry.group[0], "a group's name"));
    call.batch = static_cast<std::uint32_t>(position);
    group_ids_.try_emplace(entry.group_id, call.group);
    const std::size_t colon = entry.name.find(':');
    const std::string_view backend = entry.name.substr(0, colon);
    const std::string_view name = entry.name.substr(colon + 1);
    const std::string_view operation = name.substr(0, name.find(' '));
    call.origin = origin_of(entry, backend, operation);
    LoggedGroup& group = dump_.groups[call.group];
    if (operation == "send" || operation == "recv") read_ends(name, group, call);
    if (group.description.empty() && entry.group.size() > 1)
      group.description = text(entry.group[1], "a group's description");
    group.has_messages = group.has_messages || call.form != Form::collective || entry.message_sequence > 0;
    group.last_logged = entry.operation_count;
    const Origin& origin = dump_.origins[call.origin];
    const bool follows_gap = entry.record > last_record_ && entry.record - 1 > last_record_;
    last_record_ = entry.record;
    if (entry.is_message && !origin.known) return;  // It would pass for a collective.
    if (origin.is_of_hook) {
      end_batch(follows_gap);
      group.has_hook_entries = true;
      return dump_.calls.push_back(call);
    }
    group.has_own_entries = true;
    group.follows_device = backend.ends_with("ccl");
    add_to_batch(entry, operation, follows_gap);
  }

  // A batch is its members and then a closing entry, which alone has the true state.
  void add_to_batch(Entry& entry, std::string_view operation, bool follows_gap) {
    std::vector<LoggedCall>& calls = dump_.calls;
    LoggedCall& call = entry.call;
    const bool may_close = operation.ends_with("coalesced");
    const bool has_same_numbers = count(entry);
    const bool follows_messages = batch_entries_ > 0 && calls.back().form != Form::collective;
    const bool continues = batch_entries_ > 0 && calls.back().group == call.group && has_same_numbers &&
                           (may_close || follows_messages == (call.form != Form::collective));
    if (!continues) {
      end_batch(follows_gap);
      // The bare closing entry of a batch whose members the ring has dropped says nothing.
      if (operation == "coalesced") return;
      calls.push_back(call);
    } else if (!follows_messages) {
      calls.back() = call;
    } else if (may_close) {
      dump_.groups[call.group].has_batches = true;
      for (LoggedCall& member : std::span(calls).last(batch_entries_)) member.state = call.state;
    } else {
      call.batch = calls.back().batch;
      calls.push_back(call);
    }
    batch_entries_ = continues && may_close ? 0 : batch_entries_ + 1;
  }

  // Takes the batches that an old release has counted as collectives out of the entry's number. Returns
  // whether the group's counters have stood still since its last entry.
  bool count(Entry& entry) {
    LoggedCall& call = entry.call;
    counters_.items.resize(dump_.groups.size());
    GroupCounters& last = counters_[call.group];
    const bool has_same_messages = entry.message_sequence == last.messages;
    const bool stands_still = has_same_messages && call.sequence == last.collectives;
    if (call.sequence < last.collectives) last.counted_batches = 0;  // The group was made anew.
    if (call.form != Form::collective && call.sequence > last.collectives &&
        (has_same_messages || (is_old_format_ && dump_.is_whole))) {
      ++last.counted_batches;
      dump_.groups[call.group].counts_batches = true;
    }
    last = {call.sequence, entry.message_sequence, last.counted_batches};
    call.sequence -= last.counted_batches;
    return stands_still;
  }

  // For a batch that no entry has closed. A log of active entries drops that entry once the batch is done.
  void end_batch(bool is_before_gap) {
    const std::size_t entries = std::exchange(batch_entries_, 0);
    if (entries == 0) return;
    LoggedCall& last = dump_.calls.back();
    LoggedGroup& group = dump_.groups[last.group];
    if (last.form == Form::collective) {
      if (entries > 1 && is_before_gap) dump_.calls.pop_back();
    } else if (entries == 1) {
      last.may_be_batched = is_before_gap && last.state == CallState::open;
      group.has_unbatched_messages = group.has_unbatched_messages || !last.may_be_batched;
    } else if (is_before_gap) {
      group.has_batches = true;
      for (LoggedCall& member : std::span(dump_.calls).last(entries)) member.state = CallState::completed;
    }
    if (is_before_gap) dump_.is_whole = false;
  }

  // `pg_status` goes by local numbers, which only entries tie to names. Numbers and numeric names both rise
  // as groups are made, so where the two lists are as long and no entry objects, they pair in order.
  void pair_groups_in_order(const std::map<std::int64_t, Items>& rows) {
    std::map<std::int64_t, LocalGroupId> by_name;
    for (const auto& [name, group] : groups_) {
      if (const auto number = integer_in(name)) by_name[*number] = group;
    }
    if (by_name.size() != rows.size() || by_name.size() != groups_.size()) return;
    std::map<std::int64_t, LocalGroupId> paired;
    auto next = by_name.begin();
    for (const auto& row : rows) paired[row.first] = (next++)->second;
    if (std::ranges::includes(paired, group_ids_)) group_ids_ = std::move(paired);
  }

  void read_status(const Plain& status, bool is_log_empty) {
    std::map<std::int64_t, Items> rows;
    for_each_pair(status, "`pg_status`", [&](std::string_view id, const Plain& row) {
      rows[integer(id, "a key of `pg_status`")] = dict(row, "a row of `pg_status`");
    });
    if (is_log_empty && !rows.empty()) dump_.is_whole = false;
    pair_groups_in_order(rows);
    for (const auto& [id, fields] : rows) {
      const auto known = group_ids_.find(id);
      if (known == group_ids_.end()) continue;
      LoggedGroup& group = dump_.groups[known->second];
      group.enqueued = integer(find(fields, "last_enqueued_collective"), "`last_enqueued_collective`");
      group.completed = integer(find(fields, "last_completed_collective"), "`last_completed_collective`");
    }
  }

  std::uint64_t steps_left_;
  Dump dump_;
  std::map<std::string_view, LocalGroupId> groups_;
  std::map<std::int64_t, LocalGroupId> group_ids_;
  std::unordered_map<std::uint64_t, OriginId> origins_;
  Table<LocalGroupId, GroupCounters> counters_;
  bool is_old_format_ = false;
  bool has_completed_ = false;
  std::int64_t last_record_ = -1;
  std::size_t batch_entries_ = 0;  // Of the latest batch or call, unless it is closed.
};

}  // namespace

Dump decode_dump(std::string_view bytes, const Limits& limits) {
  const std::size_t start = bytes.find_first_not_of(" \t\r\n");
  const bool is_json = start != std::string_view::npos && bytes[start] == '{';
  if (!is_json && !bytes.starts_with('\x80')) throw InputError("this is neither a pickle nor JSON");
  Arena arena;
  return DumpReader(bytes.size()).read((is_json ? read_json : read_pickle)(bytes, limits.nesting, arena));
}

}  // namespace rehearse::detail::dumps
