// What no single file of an environment shows: which C++ runtimes would meet in one process.
#pragma once

#include "resolver/scan/scan.h"

namespace dlmend {

// The first library below `directories` that has a C++ runtime built in; empty if there is none.
// Nested environments and conda's package cache are skipped.
std::string FindStaticRuntimeBelow(Machine& machine, const Strings& directories);

// The failure of a file of `scan` that loads alone, but not after another file has loaded an older
// runtime. Only one that a rule for the whole environment can fix, and that none fixes yet.
std::optional<Diagnosis> DiagnoseImportOrder(Machine& machine, const std::string& directory,
                                             const Scan& scan);

}  // namespace dlmend
