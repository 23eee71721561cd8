#pragma once

#include <optional>
#include <string>

namespace dlmend {

// The variable that shows this process to be one rank of several; empty if it is not.
std::string SignOfSeveralRanks();

// Starts the command again while it fails for want of a new start. Returns the last try's wait
// status, or nothing if there could be no try.
std::optional<int> TryUntilCured(char** command);

}  // namespace dlmend
