#include "resolver/base/strings.h"
#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/job/start.h"

namespace dlmend {

int PathCommand() {
  const std::string shim = ShimPath();
  if (!FileSystem().IsFile(shim)) {
    Complain("error", Cat(shim, " is missing: keep dlmend's bin and lib side by side"));
    return kProblemFound;
  }
  if (shim.find_first_of(" :") != std::string::npos) {
    Complain(
        "warning",
        "LD_PRELOAD cannot hold a path with a space or a colon: link to this file from elsewhere");
  }
  Print(shim + "\n");
  return kAllWell;
}

}  // namespace dlmend
