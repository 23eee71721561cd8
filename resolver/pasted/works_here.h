#pragma once

#include "resolver/pasted/reconstruct.h"

namespace dlmend {

// For a load that works in this shell: what the job should have found, and how it can.
struct WorkingLoad {
  std::string request;
  std::string host;     // that must be loaded first, if one must
  std::string refusal;  // ld.so's, where the model is wrong
  std::string library;
  std::string path;  // of the copy that works; empty if it is not known
  Rule rule = Rule::kPath;
  Fix fix;  // for a job that lacked that entry of LD_LIBRARY_PATH
  RunAdvice run = RunAdvice::kNone;
};
WorkingLoad ExplainWorkingLoad(Machine& machine, const LoggedFailure& seen,
                               const Reconstruction& load);

}  // namespace dlmend
