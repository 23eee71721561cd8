// The variables that make files load with no shim, for `dlmend env`.
#pragma once

#include "resolver/scan/scan.h"

namespace dlmend {

struct Exports {
  // A fix that would have given a file that works another library.
  struct LeftOut {
    std::vector<EnvEdit> edits;
    std::string file;
    std::string library;
  };
  struct Shortfall {
    std::string target;
    std::vector<Diagnosis> diagnoses;
    std::optional<Scan> scan;  // of a directory
  };
  Variables variables;
  std::vector<EnvEdit> edits;  // that lead to them
  std::vector<LeftOut> left_out;
  std::vector<Shortfall> shortfalls;
};

Exports FindExports(Machine& machine, const std::vector<Request>& requests,
                    const Strings& directories);

}  // namespace dlmend
