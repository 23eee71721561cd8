// Rules of `dlmend fix` that give a process a newer C++ runtime wherever glibc would load an old
// one.
#pragma once

#include "resolver/plan/candidates.h"

namespace dlmend {

// Whether a file has a C++ runtime linked in that shares its facet ids with the whole process.
bool HasStaticRuntime(const Map& map, const ElfFile& file);
// The path of the first such member; empty if there is none.
std::string FindStaticRuntime(const Map& map, const Closure& closure);

// The value of protocol::kRuntimeRulesVariable for a process under these rules.
std::string EncodeRuntimeRules(const Map& map, const std::vector<FixRule>& rules);

struct NewerRuntime {
  Candidate candidate;
  std::string version;  // that glibc's copy lacks
};
// The copy that a rule puts in place of `member`, if that is an old runtime that is not loaded yet.
std::optional<NewerRuntime> FindNewerRuntime(Context& context, const Member& member);

// Whether a rule's copy of a runtime stands in for the file at `old_path`, which may be empty.
bool IsRuntimeOfRule(const Map& map, std::string_view name, std::string_view old_path,
                     const Origin& origin);

// kStaticRuntime if the load would put a static runtime in one process with a rule's runtime.
// `rule_id` is that of a rule whose runtime this load takes, or empty.
Objection FindRuntimeConflict(Context& context, const Closure& closure, std::string rule_id);

}  // namespace dlmend
