#include "record/flight_recorder/dump.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_map>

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
  std::string_view name;
  Items group;
  Items input_dtypes;
  Items output_dtypes;
  Items frames;
  LoggedCall call{.sequence = -1};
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
    read_status(find(fields, "pg_status"), log.empty());
    return std::move(dump_);
  }

 private:
  static bool is_null(const Plain& value) { return std::holds_alternative<std::monostate>(value); }

  static void check_version(std::string_view version) {
    const auto major = integer_in(version.substr(0, version.find('.')));
    if (major != 2)
      throw InputError(fmt::format("the dump has format {}, and only 2.x is read", ticked(version)));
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

  Entry read_entry(const Plain& value) {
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
        if (text(field, "`state`") == "completed") call.state = CallState::completed;
      } else if (key == "retired" && field == Plain(true)) {
        call.state = std::max(call.state, CallState::retired);
      }
    });
    if (entry.group.empty() || entry.name.empty() || call.sequence < 0)
      throw InputError("it needs `process_group`, `profiling_name` and `collective_seq_id`");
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

  OriginId origin_of(const Entry& entry, std::string_view operation) {
    const Items dtypes = entry.input_dtypes.empty() ? entry.output_dtypes : entry.input_dtypes;
    std::uint64_t hash = hash_bytes(operation);
    for (const Plain& dtype : dtypes) hash = mix(hash, hash_bytes(text(dtype, "a dtype")));
    for_each_frame(entry.frames, [&](std::string_view file, std::string_view, std::uint32_t line) {
      hash = mix(mix(hash, hash_bytes(file)), line);
    });
    const auto [known, is_new] = origins_.try_emplace(hash);
    if (!is_new) return known->second;
    Origin origin{.operation = std::string(operation)};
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

  // From "send 0->3" or "recv 3<-0", which both put the peer last.
  static void read_peer(std::string_view name, LoggedCall& call) {
    call.form = name.starts_with("send") ? Form::send : Form::receive;
    const auto peer = integer_in(name.substr(name.find_last_not_of("0123456789") + 1));
    call.peer = peer && *peer < (1 << 30) ? static_cast<std::uint32_t>(*peer) : ~0U;
  }

  void add(Entry entry, std::size_t position) {
    LoggedCall& call = entry.call;
    dump_.is_whole = dump_.is_whole && std::cmp_equal(entry.record, position);
    call.group = group_named(text(entry.group[0], "a group's name"));
    group_ids_.try_emplace(entry.group_id, call.group);
    const std::size_t colon = entry.name.find(':');
    const std::string_view name = entry.name.substr(colon + 1);
    if (name.starts_with("send") || name.starts_with("recv")) read_peer(name, call);
    LoggedGroup& group = dump_.groups[call.group];
    if (group.description.empty() && entry.group.size() > 1)
      group.description = text(entry.group[1], "a group's description");
    group.follows_device = entry.name.substr(0, colon).ends_with("ccl");
    group.has_messages = group.has_messages || call.form != Form::collective || entry.message_sequence > 0;
    group.last_logged = entry.operation_count;
    call.origin = origin_of(entry, name.substr(0, name.find(' ')));
    place_in_batch(entry, name.ends_with("coalesced"));
  }

  // A batch is its members and then a closing entry, which alone has the true state.
  void place_in_batch(Entry& entry, bool may_close) {
    std::vector<LoggedCall>& calls = dump_.calls;
    LoggedCall& call = entry.call;
    const bool follows_messages = !calls.empty() && calls.back().form != Form::collective;
    const bool continues = !calls.empty() && !is_closed_ && calls.back().group == call.group &&
                           calls.back().sequence == call.sequence &&
                           message_sequence_ == entry.message_sequence &&
                           (may_close || follows_messages == (call.form != Form::collective));
    const auto members = std::span(calls).subspan(calls.empty() ? 0 : calls.back().batch);
    // A log of open calls keeps the members of a finished batch, but not the entry that closed it.
    if (!continues && !is_closed_ && members.size() > 1 && !dump_.is_whole) {
      for (LoggedCall& member : members) member.state = CallState::completed;
    }
    message_sequence_ = entry.message_sequence;
    is_closed_ = continues && may_close;
    if (is_closed_ && follows_messages) {
      for (LoggedCall& member : members) member.state = call.state;
      return;
    }
    if (continues && !follows_messages) calls.pop_back();
    call.batch =
        continues && follows_messages ? calls.back().batch : static_cast<std::uint32_t>(calls.size());
    // The bare closing entry of a batch whose members the ring has dropped says nothing.
    if (!continues && dump_.origins[call.origin].operation == "coalesced") {
      is_closed_ = true;
    } else {
      calls.push_back(call);
    }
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
  // Of the latest entry.
  std::int64_t message_sequence_ = 0;
  bool is_closed_ = false;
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
