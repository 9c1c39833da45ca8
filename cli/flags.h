#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "cli/command.h"

namespace rehearse::detail {

// The flags that several commands share.
Flag json_flag();
Flag backend_flag();
Flag assume_flag();
Flag strict_flag();
Flag set_flag();
Flag seed_flag();
Flag fault_flag();
Flag budget_flag();
Flag threads_flag();
Flag sweep_flag();
Flag trace_flag();
Flag feed_flag();
Flag out_flag();
Flag memory_limit_flag();
Flag shrink_flag();
Flag real_flag(const std::string& help);
Flag device_flag();
Flag graph_file_flag();
Flag graph_file_device_flag();
Flag timeout_flag();
Flag processes_flag();

Flag limit_flag(const Limit& usual, const std::function<Limit&(Arguments&)>& limit_in);
// These flags, and then one for each limit.
std::vector<Flag> with_limits(std::vector<Flag> flags);

// Each throws `InputError`, naming the flag, unless the value has that form.
std::uint64_t whole_number(std::string_view flag, const std::string& value, std::uint64_t least);
double seconds_in(std::string_view flag, const std::string& value, bool may_be_zero);
std::pair<std::string, std::string> name_and_value(std::string_view flag, const std::string& value);

}  // namespace rehearse::detail
