#pragma once

#include "resolver/base/paths.h"
#include "resolver/base/variables.h"
#include "shim/common/protocol.h"

namespace dlmend {

using protocol::Mode;

// The map's [settings] table.
struct SiteDefaults {
  std::string mode;
  std::string log;
  std::string json;
  std::string contact;
  bool users_have_root = true;
};

// The DLMEND_* variables. A bad value gets a warning. The shim reads those of the logs itself.
struct Settings {
  Settings(const Variables& variables, const SiteDefaults& defaults);

  Mode mode = Mode::kRepair;
  bool verbose = false;
  bool strict = false;
  Strings directories;  // DLMEND_PATH
  Strings warnings;
};

// The entries of a variable that lists paths.
Strings PathEntries(const std::string& list);

}  // namespace dlmend
