// What there is to say about module trees and their index.
#pragma once

#include "resolver/plan/plan.h"

namespace dlmend {

// The shell command that loads a fix's modules; empty if it has none.
std::string ModuleCommand(const Fix& fix);

// For a file that an index had several copies of; else empty.
std::string ChoiceNote(const Finding& finding);

// For a library that is nowhere, how to make or renew an index; empty if that would not help.
std::string IndexHelp(Machine& machine, const Plan& plan);

}  // namespace dlmend
