#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "commands/options.h"
#include "commands/sweep.h"

namespace rehearse::detail {

// The flags that several commands share. Each writes to what it is given, which must outlive it.
constexpr const char* job_file_help =
    "A scenario (.yaml), a pipeline schedule (.csv), a call log\n(.calls), an ONNX model or a GraphNet "
    "sample";

Flag backend_flag(ReadOptions& read);
Flag set_flag(ReadOptions& read);
Flag fault_flag(ReadOptions& read);
Flag memory_limit_flag(ReadOptions& read);
Flag assume_flag(std::vector<Model>& assume);
Flag strict_flag(bool& strict);
Flag seed_flag(std::uint64_t& seed);
Flag budget_flag(SearchBudget& budget);
Flag threads_flag(std::uint32_t& threads);
Flag sweep_flag(std::vector<Sweep>& sweeps);
Flag feed_flag(FeedFiles& files);
Flag out_flag(FetchOptions& fetches);
Flag trace_flag(TraceOptions& trace);
Flag shrink_flag(std::optional<std::string>& path);
Flag device_flag(Device& device);
Flag graph_file_flag(GraphFile& graph_file);
Flag timeout_flag(double& seconds);

Flag switch_flag(const std::string& name, const std::string& help, bool& is_on);
// For a file of this kind that the command writes, or for a folder if there is no kind. The path is checked
// before the command runs (`cli/destinations.h`).
Flag output_flag(const std::string& name, const std::string& value_name, const std::string& help,
                 std::optional<std::string>& path, std::optional<FileKind> kind);
Flag limit_flag(Limit& limit);
// These flags, and then one for each limit.
std::vector<Flag> with_limits(Limits& limits, std::vector<Flag> flags);

// Each throws `InputError`, naming the flag, unless the value has that form.
std::uint64_t whole_number(std::string_view flag, const std::string& value, std::uint64_t least);
double seconds_in(std::string_view flag, const std::string& value, bool may_be_zero);
std::pair<std::string, std::string> name_and_value(std::string_view flag, const std::string& value);

}  // namespace rehearse::detail
