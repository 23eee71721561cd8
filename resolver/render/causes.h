#pragma once

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

struct CureWords {
  Strings notes;        // facts
  std::string command;  // the best option, to paste as it stands; empty if this user can run none
  bool is_sure = false;
  Strings helps;  // the other options, and advice in words
};
CureWords WordsOf(const Diagnosis& diagnosis);

// The map's word on what to install for a finding; empty if it has none, or a copy is at hand.
std::string InstallHint(const Map& map, const Finding& finding);

}  // namespace dlmend
