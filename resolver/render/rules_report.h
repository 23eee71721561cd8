// What `dlmend fix` has recorded, for `fix --list` and `doctor`.
#pragma once

#include "resolver/places/fix_rules.h"
#include "resolver/render/json.h"

namespace dlmend {

// Two lines each.
std::string RenderRules(const std::vector<FixRule>& rules);
Json ToJson(const FixRule& rule);
Json ToJson(const std::vector<FixRule>& rules);

}  // namespace dlmend
