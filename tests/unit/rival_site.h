// A random machine that tries the evidence for a repair. Its job fails for want of one library, the
// solver, whose builds share a SONAME and differ in what they print.
//
// The right build is always among those that dlmend sees, and never where a rule makes it lose: not
// in a package that merely bundles it, and not outside the places that the user named.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sandbox.h"

namespace dlmend {

struct RivalSite {
  // The directories of the copies that fit and that no rule puts behind others. Those in one group
  // are mere versions of each other, or identical. So there are rivals if there are two groups.
  std::map<std::string, Strings> groups;
  bool has_gone_runpath = false;  // it names the right build, so it may settle the rivalry

  bool is_start = false;  // the failure is a program's start, and not a dlopen
  Strings index;          // the arguments of `dlmend index`, if it must run first
  Strings job;
  Strings variables;  // without the shim
  Strings hand_fix;   // the same, with the right build's directory first on the path
  std::string description;
};

class RivalSiteFactory {
 public:
  explicit RivalSiteFactory(const Sandbox& box);
  RivalSite Make(uint32_t seed) const;

 private:
  const Sandbox& box_;
};

}  // namespace dlmend
