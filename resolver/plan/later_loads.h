// What a repaired load's members find when they call dlopen themselves.
#pragma once

#include "resolver/plan/search.h"

namespace dlmend {

// In the form of protocol::Tag::kSearch; empty if no member can call dlopen.
std::string LaterSearchOf(Context& context, const Attempt& plan);

// The copy in a repair's directories that is to serve such a call, or a dependency of what it
// opens.
std::optional<Candidate> CopyBeside(Context& context, const Closure& closure, const Member& member);

}  // namespace dlmend
