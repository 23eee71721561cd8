#include "resolver/pasted/works_here.h"

#include <algorithm>

#include "resolver/launch/launch.h"
#include "resolver/plan/fix.h"
#include "resolver/scan/library_path.h"

namespace dlmend {
namespace {

const Member* MemberAtFault(const LoaderError& error, const Closure& closure) {
  const auto found = std::ranges::find_if(closure.members, [&](const Member& member) {
    if (error.kind != LoaderError::kUndefinedSymbol) return member.name == Basename(error.object);
    return member.elf() != nullptr && member.elf()->Defines(Import(error.detail));
  });
  return found != closure.members.end() ? &*found : nullptr;
}

// The one difference that we can guess: the job lacked the entry that serves this shell.
void FindFixWithoutEntry(Machine& machine, const LoggedFailure& seen, const Reconstruction& here,
                         WorkingLoad& working) {
  const std::string& path = working.path;
  const std::string directory(Dirname(path));
  const Variables variables = WithoutEntry(machine.variables, directory, machine.fs);
  Reconstruction job{here.request, ProcessFor(machine, variables, here.request)};
  job.inspection = Inspect(machine, job.process, job.request);
  if (job.inspection.plan.result == Result::kRepairable && !job.inspection.plan.fix.empty()) {
    working.fix = job.inspection.plan.fix;
    working.run = AdviseRun(machine, seen, job);
    return;
  }

  Loader loader(job.process, machine.fs, machine.files);
  const Closure& closure = here.inspection.hosted.closure;
  const bool hides_others =
      std::ranges::any_of(LibrariesHiddenBy(directory, loader, machine.fs),
                          [&](const std::string& name) { return closure.Find(name) == kNoMember; });
  const EnvEdit edit = hides_others ? EnvEdit{EnvEdit::kPrepend, kPreloadVariable, path}
                                    : EnvEdit{EnvEdit::kPrepend, kLibraryPathVariable, directory};
  const Inspection edited = Inspect(machine, variables.With({&edit, 1}), here.request);
  if (edited.hosted.works && edited.hosted.closure.HasSameFilesAs(closure))
    working.fix.edits = {edit};
}

}  // namespace

WorkingLoad ExplainWorkingLoad(Machine& machine, const LoggedFailure& seen,
                               const Reconstruction& load) {
  const Inspection& inspection = load.inspection;
  WorkingLoad working{load.request.name};
  const Member* alone = MemberAtFault(seen.error, inspection.standalone.closure);
  if (!inspection.hosts.empty() && alone != nullptr && !alone->problem.ok()) {
    working.host = inspection.hosts.back();
    return working;
  }
  const std::string& file = inspection.hosted.closure.members.front().path;
  if (inspection.standalone.closure.FirstProblem() == kNoMember)
    working.refusal = RefusalOfLoader(machine, load.process, file);
  if (!working.refusal.empty()) return working;
  if (const Member* right = MemberAtFault(seen.error, inspection.hosted.closure)) {
    working.library = right->name;
    working.path = machine.fs.Tidy(right->path);
    working.rule = right->rule;
    if (right->rule == Rule::kLibraryPath) FindFixWithoutEntry(machine, seen, load, working);
  }
  return working;
}

}  // namespace dlmend
