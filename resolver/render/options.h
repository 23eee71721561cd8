// A cure's options for people, and for a POSIX shell.
#pragma once

#include "resolver/cures/cure.h"

namespace dlmend {

std::string ShellLine(const Command& command);
std::string ShellLine(const Option& option);

// What it replaces, what it leaves uncured, and why else it may not do.
Strings CaveatsOf(const Option& option, const Plan& plan);

// A line for each option that is worth a word beside the best.
Strings OtherOptions(const Cure& cure, const Plan& plan);

Strings NamesOf(const std::set<size_t>& findings, const Plan& plan);

}  // namespace dlmend
