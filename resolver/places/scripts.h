// Which script a command line runs. A rule that changes a program's startup is for one script.
#pragma once

#include "resolver/places/python.h"

namespace dlmend {

// The script's real path. Without a script file, a hash of what selects the code, or "none" for a
// program without arguments. Empty if the arguments do not identify the code, as in `python -`.
std::string IdentifyScript(const Requester& requester, FileSystem& fs);

// Whether Python's multiprocessing started it. Such a command line is the same for every script.
bool IsSpawnedWorker(const Strings& arguments);

// As rules of format 1 recorded it: by the first argument that is no option.
std::string IdentifyScriptOfFormat1(const Requester& requester, FileSystem& fs);

}  // namespace dlmend
