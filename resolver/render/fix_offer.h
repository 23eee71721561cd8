#pragma once

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

struct FixOffer {
  std::string line;       // empty if another command is sure, or `dlmend fix` has nothing to try
  bool is_whole = false;  // a command as it stands
};

// It names the file or the whole job, since the process that failed may be a rank or a worker.
FixOffer OfferOfFix(Machine& machine, const Diagnosis& diagnosis, const Strings& invoked_as);

}  // namespace dlmend
