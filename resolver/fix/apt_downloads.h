#pragma once

#include "resolver/fix/tools.h"

namespace dlmend {

struct AptDownload {
  std::string uri;         // it may contain credentials
  std::string local_path;  // of one in a local mirror, which apt leaves where it is
  std::string package;     // NAME VERSION CHECKSUM
  uint64_t bytes = 0;
};

// What an `apt-get install` would download.
absl::StatusOr<std::vector<AptDownload>> AptDownloads(const Strings& install,
                                                      const ToolOptions& options = {});
uint64_t BytesOf(const std::vector<AptDownload>& downloads);

// Deletes the package lists of the sources that have one of `failed`, so that apt selects other
// sources' versions. `apt` must keep its lists in `lists_directory`. Returns false if there are
// none.
bool DropAptSources(const Strings& apt, const std::string& lists_directory,
                    const std::vector<AptDownload>& failed, const ToolOptions& options);

}  // namespace dlmend
