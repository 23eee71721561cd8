// The variables that repair one start.
//
// A preload leaves the search for the process's later loads as it is, so it is tried first. But it
// moves a library to the front of the symbol lookup, unless all that came before it are preloaded
// too.
#include <algorithm>

#include "resolver/plan/fix.h"

namespace dlmend {
namespace {

std::vector<const LibraryFile*> NewFiles(const Closure& closure) {
  std::vector<const LibraryFile*> files;
  for (const Member& member : closure.members) {
    if (!member.loaded) files.push_back(member.file);
  }
  return files;
}

}  // namespace

std::vector<EnvEdit> FindStartEdits(Context& context, const Attempt& plan, const Fix& fix) {
  const std::vector<Member>& members = plan.closure.members;
  size_t end = members.size();
  while (end > 1 && members[end - 1].rule != Rule::kChosen) --end;
  // The preloads that there are already come first among these, so they keep their rank.
  Strings preloads;
  for (size_t i = 1; i < end; ++i) {
    if (members[i].is_new()) preloads.push_back(context.machine.fs.Absolute(members[i].path));
  }
  Load load = context.load;
  load.names.insert(load.names.begin() + 1, preloads.begin(), preloads.end());

  std::vector<EnvEdit> by_hand = fix.edits_suffice ? fix.edits : std::vector<EnvEdit>();
  for (EnvEdit& edit : by_hand) {
    if (edit.variable == kPreloadVariable) edit.operation = EnvEdit::kAppend;  // after the shim
  }
  if (!std::ranges::all_of(preloads, FitsInPreload) ||
      NewFiles(context.loader.Predict(load)) != NewFiles(plan.closure)) {
    return by_hand;
  }
  return {{EnvEdit::kAppend, kPreloadVariable, absl::StrJoin(preloads, ":")}};
}

}  // namespace dlmend
