#pragma once

#include <string>
#include <string_view>

#include "record/process/status.h"

// This process as one of the launcher's ranks.
namespace rehearse::detail::recorder {

// Opens the part and the status, unless that is done or another process of the rank came first. Returns
// whether this one records.
bool claim_rank();

// Null unless this process records.
Status* rank_status();

std::string file_of_rank(std::string_view suffix);

// With a slash at its end. The program may leave it later.
const std::string& first_folder();

}  // namespace rehearse::detail::recorder
