// Downloads RPMs without root, and verifies them as `dnf install` would.
#pragma once

#include "resolver/fix/tools.h"

namespace dlmend {

struct RpmPackage {
  std::string file_name;
  uint64_t bytes = 0;
  bool requires_signature = true;  // its repository's gpgcheck
  Strings key_urls;                // its repository's gpgkey
};

// The command that downloads `specifications` and their missing dependencies into `directory`.
Strings BuildRpmDownloadCommand(const Strings& specifications, const std::string& directory);

// Returns what that command would download.
absl::StatusOr<std::vector<RpmPackage>> ResolveRpmPackages(const Strings& specifications,
                                                           const std::string& directory,
                                                           const ToolOptions& options);

// Imports the repository's keys into a new database in `key_directory`, and never the system's.
absl::Status VerifyRpm(const std::string& archive, const RpmPackage& package,
                       const std::string& key_directory, const ToolOptions& options);

}  // namespace dlmend
