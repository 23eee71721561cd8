// What the kernel and a shell do with a command's name.
#pragma once

#include <string>

#include "resolver/places/machine.h"

namespace dlmend {

inline constexpr std::string_view kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

// The file that a shell would run; empty if there is none.
std::string FindOnPath(const std::string& command, const Variables& variables, FileSystem& fs);

// The ELF program that runs a file, through "#!" lines; empty if there is none. A dynamically
// linked `env` in one is a program like any other, unless we are to look `past_env`.
std::string ProgramBehind(const std::string& file, Machine& machine, bool past_env = true);

// Set-uid, set-gid or with file capabilities: ld.so ignores our variables for it.
bool IsPrivileged(const std::string& path);

// The same, and it runs as another user or group than this one.
bool GainsPrivilege(const std::string& path);

}  // namespace dlmend
