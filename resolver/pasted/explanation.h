// What this machine shows of a failure in a pasted log. render/explanations.cc has the words.
#pragma once

#include "resolver/pasted/works_here.h"
#include "resolver/survey/hazard.h"

namespace dlmend {

struct Explanation {
  // The names that the program tried for one purpose, usually just one; and the one to speak of.
  std::vector<const LoggedFailure*> tried;
  const LoggedFailure* seen = nullptr;
  Severity severity = Severity::kError;

  enum Kind {
    kLogAlone,
    kFailsHere,
    kWorksHere,
    kFileHere,    // there is no load to put, but the log names a file
    kLacksSetUp,  // what `dlmend run` would set
  } kind = kLogAlone;
  std::optional<Diagnosis> diagnosis;
  RunAdvice run = RunAdvice::kNone;
  bool is_guess = false;  // the log does not show which file was being loaded
  WorkingLoad working;
  std::string file;
  absl::Status file_status;
  std::vector<Plan> set_up;  // the first has the finding of the message's own vendor
  std::vector<Hazard> hazards;
};

// It points into `failures`.
std::vector<Explanation> Explain(const std::vector<LoggedFailure>& failures, Machine& machine);

}  // namespace dlmend
