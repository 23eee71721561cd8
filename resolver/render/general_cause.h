#pragma once

#include "resolver/pasted/scanner.h"
#include "resolver/render/diagnostic.h"

namespace dlmend {

// What can be said from the message alone.
Diagnostic GeneralCause(const LoggedFailure& seen);

}  // namespace dlmend
