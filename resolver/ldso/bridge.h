#pragma once

#include <string>

#include "resolver/ldso/loader.h"

namespace dlmend {

// An ELF image that makes glibc load exactly `closure`, if any can.
std::optional<std::string> BuildBridge(const Closure& closure, Loader& loader, FileSystem& fs);

// The image itself.
std::string WriteBridge(const Strings& needed, const Strings& rpath);

}  // namespace dlmend
