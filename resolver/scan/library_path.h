#pragma once

#include <string>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"
#include "resolver/ldso/process.h"

namespace dlmend {

// The variables, with a directory off LD_LIBRARY_PATH however it is spelled there.
inline Variables WithoutEntry(const Variables& variables, const std::string& directory,
                              FileSystem& fs) {
  Strings entries = LibraryPathEntries(variables);
  std::erase_if(entries,
                [&](const std::string& entry) { return fs.Real(entry) == fs.Real(directory); });
  const EnvEdit edit{EnvEdit::kSet, kLibraryPathVariable, absl::StrJoin(entries, ":")};
  return variables.With({&edit, 1});
}

}  // namespace dlmend
