#pragma once

#include "resolver/places/fix_rules.h"

namespace dlmend {

// Returns the roots of the entries of `rules` that contain one of `paths` and hold system packages.
// The shim redirects their libraries' file calls, and compares text, so each root is a prefix of a
// path.
Strings FindStoreRoots(FileSystem& fs, const std::vector<FixRule>& rules, const Strings& paths);

}  // namespace dlmend
