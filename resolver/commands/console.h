// What the commands share: their output, and the meaning of their arguments.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "resolver/launch/inspection.h"
#include "resolver/render/diagnostic.h"

namespace dlmend {

// Colour only on a terminal, and not under NO_COLOR.
Style StyleOf(int fd);

void Print(std::string_view text);

// "dlmend: LABEL: text" on standard error.
void Complain(std::string_view label, std::string_view text);
// Those that it has not shown yet. An index is read, and found bad, only in the course of a plan.
void ShowWarnings(const Machine& machine);

// A file, a script (for its interpreter), a library's bare name, or a command on PATH.
absl::StatusOr<Request> RequestForArgument(Machine& machine, const std::string& argument);

}  // namespace dlmend
