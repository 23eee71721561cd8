// The start of a job, by this process or by its child.
#pragma once

#include <string>
#include <string_view>

namespace dlmend {

// ../lib/libdlmend.so from this executable's real path.
std::string ShimPath();

void SetVariable(std::string_view name, std::string_view value);

// Gives the job a name, unless it is part of another run.
void NameThisRun();

// `command` ends with a null pointer. Returns a shell's status, only if it cannot be executed.
int BecomeCommand(char** command);

}  // namespace dlmend
