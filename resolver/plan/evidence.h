#pragma once

#include "resolver/plan/rivals.h"

namespace dlmend {

// A copy that fits, and what speaks against it all the same.
struct Doubt {
  const Member* member = nullptr;
  Objection objection;
  std::vector<Candidate> rivals;
};

// About one of the choices of an attempt in which everything fits; nothing if all stand.
std::optional<Doubt> FindDoubt(Context& context, Candidates& candidates, const Attempt& attempt);

}  // namespace dlmend
