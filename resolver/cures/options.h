#pragma once

#include "resolver/cures/cure.h"

namespace dlmend {

// Puts offers for single findings together into options for all that are `needed`, best first.
std::vector<Option> ComposeOptions(const std::vector<Option>& offers,
                                   const std::set<size_t>& needed);

}  // namespace dlmend
