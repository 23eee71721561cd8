#pragma once

#include "resolver/plan/plan.h"

namespace dlmend {

// Adds, to each finding that no copy can serve, those in the user's other conda environments, in
// conda's package caches, and in modules that were never indexed. It walks no tree.
void AddFarCopies(Machine& machine, Plan& plan);

}  // namespace dlmend
