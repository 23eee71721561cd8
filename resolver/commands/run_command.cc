#include <sys/auxv.h>

#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/job/parent.h"
#include "resolver/job/retry.h"
#include "resolver/job/start.h"
#include "shim/common/environment.h"

namespace dlmend {

int RunCommand(char** command, bool retry) {
  if (!retry || getauxval(AT_SECURE) != 0 || shim::Environment(environ).IsOff())
    return BecomeCommand(command);
  if (const std::string sign = SignOfSeveralRanks(); !sign.empty()) {
    Complain("error", Cat("--retry cannot start one rank of several again (", sign,
                          "): put it outside the launcher, as in `dlmend run --retry -- srun …`"));
    return kWrongCall;
  }
  const std::optional<int> status = TryUntilCured(command);
  return status ? EndLike(*status) : BecomeCommand(command);
}

}  // namespace dlmend
