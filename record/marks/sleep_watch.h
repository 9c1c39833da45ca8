#pragma once

namespace rehearse::detail::recorder {

// Starts a thread of ours that tells the launcher whenever each of the rank's threads either
// waits for other ranks or sleeps until another wakes it, and where those sleep. It needs an `Entered`.
void watch_for_sleepers();

}  // namespace rehearse::detail::recorder
