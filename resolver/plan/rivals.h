#pragma once

#include "resolver/plan/search.h"

namespace dlmend {

// Those of `contenders` that fit as well as the choice, may differ in their ABI, and do not lose to
// it. `settled` are files that the process has, or is sure to get.
std::vector<Candidate> RivalsOf(Context& context, const Attempt& attempt, const Choice& choice,
                                std::vector<Candidate> contenders, const Strings& settled);

}  // namespace dlmend
