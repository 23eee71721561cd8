// Whether descriptor 2 is the program's standard error, and how to write there.
#pragma once

#include <string_view>

#include "shim/common/environment.h"

namespace dlmend::shim {

// To be called at the process's start, and after it has put another file there on purpose.
void NoteStandardErrorAtStart();
void NoteRedirection();

// False if descriptor 2 is closed, /dev/null, or a file that merely took the free number.
bool ErrorsAreHeard(const Environment& environment);
// Before an exec, after which such a file looks like any standard error.
void WarnChildOfStrayFile(const Environment& child);
bool ErrorsGoToATerminal();

// Gives up on a reader that has stopped reading.
void WriteToStandardError(std::string_view bytes);

}  // namespace dlmend::shim
