#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "resolver/base/paths.h"

namespace dlmend {

struct WalkOptions {
  bool with_executables = false;
  size_t most_entries = SIZE_MAX;
};

struct Walked {
  Strings files;       // sorted
  Strings links;       // with a library's name
  Strings unreadable;  // directories
  Strings sites;       // directories with the records of wheels
};

// The files below a directory that are named like libraries. Links are not followed.
Walked Walk(std::string directory, const WalkOptions& options);

}  // namespace dlmend
