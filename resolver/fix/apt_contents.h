#pragma once

#include "resolver/fix/tools.h"

namespace dlmend {

// The packages that have these libraries, by the repositories' own lists of files. With
// `any_version`, libx.so stands for its newest libx.so.N. `apt` is apt-get with settings that keep
// it out of the system's folders, and `work` is a folder for the lists.
absl::StatusOr<Strings> AptPackagesWith(const Strings& libraries, bool any_version,
                                        const Strings& apt, const std::string& work,
                                        const ToolOptions& options);

}  // namespace dlmend
