// The times that `report --since` compares.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace dlmend {

// A duration back from `now` ("2d", "90m"), "today", "yesterday", a date, a time
// of today, or both. A time with no offset of its own is local.
absl::StatusOr<absl::Time> ParseSince(std::string_view text, absl::Time now);

// A record's `time`.
std::optional<absl::Time> ParseLoggedTime(std::string_view text);

}  // namespace dlmend
