#pragma once

#include <optional>

#include "resolver/launch/inspection.h"
#include "resolver/pasted/scanner.h"

namespace dlmend {

// A log's failure, put again to this machine's model.
struct Reconstruction {
  Request request;
  Process process;
  Inspection inspection;
  bool is_guess = false;  // the log does not show the file: it is the only package that fits

  bool fails() const { return inspection.plan.result != Result::kHealthy; }
};

// The whole load where that can be found, and else the one library that the log blames. Nothing if
// neither can be put here.
std::optional<Reconstruction> Reconstruct(Machine& machine, const LoggedFailure& seen);

// How `dlmend run` would get the job past this failure.
enum class RunAdvice {
  kNone,
  kJob,
  kProgram,  // its parent may be a static program, which has no shim to check the start
  kRetry,    // the job may have had the old copy loaded
};
RunAdvice AdviseRun(Machine& machine, const LoggedFailure& seen, const Reconstruction& load);

}  // namespace dlmend
