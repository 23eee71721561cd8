// Whether the files of a closure fit together: glibc's version check and its symbol lookup.
#pragma once

#include <string_view>
#include <vector>

#include "resolver/ldso/loader.h"

namespace dlmend {

// With no name, the version itself is missing.
struct MissingSymbol {
  std::string name;
  std::string version;
};

struct Mismatch {
  int user = kNoMember;
  int provider = kNoMember;  // known only where a version names it
  std::string_view version;
  const Import* symbol = nullptr;  // null if the version itself is missing
  bool fatal = true;               // false if the load succeeds, and the first call fails

  bool IsCuredBy(const ElfFile& file) const;
  MissingSymbol Missing() const;
  std::string What() const;  // "version V", "symbol" or "symbol@V"
};

bool AnyFatal(const std::vector<Mismatch>& mismatches);

struct BindingRules {
  bool lazy = false;
  bool unbound_is_failure = false;  // count what lazy binding would hide, as `check` does
  Strings host_symbols;             // patterns of symbols that are taken to be there
};

std::vector<Mismatch> FindMismatches(const Closure& closure, const BindingRules& rules,
                                     Loader& loader, LibraryFiles& files);

}  // namespace dlmend
