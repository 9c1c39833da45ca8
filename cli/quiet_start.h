#pragma once

namespace rehearse::detail {

// As OpenBLAS is loaded it starts a thread for each core, and they spin for a tenth of a second although we
// never use them. So the program is loaded on one core, and `main` calls this to take the others back.
void reclaim_cores();

}  // namespace rehearse::detail
