#pragma once

namespace dlmend {

// Runs in place of the `ldconfig -p` of find_library: prints that, and then the named libraries.
int ListLibraries();

}  // namespace dlmend
