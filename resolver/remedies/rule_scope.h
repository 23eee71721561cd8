// How far a new rule reaches, and which files it ends with.
#pragma once

#include "resolver/remedies/remedy.h"

namespace dlmend {

// Limits `rule` to the program and script that failed. False if there is no script to name.
bool LimitToScript(Machine& machine, const Failure& failure, FixRule& rule);

// The versions that the old backward-compatible runtime of `finding` lacks; none for other faults.
std::vector<FixRule::Runtime> FindMissingRuntimeVersions(Machine& machine, const Finding& finding);

// Makes `rule` serve `runtimes` to the whole environment, or else to the script. False if neither
// is possible.
bool AddRuntimes(Machine& machine, const Failure& failure, std::vector<FixRule::Runtime> runtimes,
                 FixRule& rule);

void RecordFailedFiles(Machine& machine, const Failure& failure, FixRule& rule);

}  // namespace dlmend
