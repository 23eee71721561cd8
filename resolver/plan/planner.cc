// From a failed load to a plan. Take `import torch` with an old nvJitLink on LD_LIBRARY_PATH:
//
//   1. The model of the loader predicts the load (context.cc). It finds that libcusparse needs a
//      symbol that the first libnvJitLink.so.12 lacks. glibc's error names that symbol too, so the
//      model is right about this process.
//   2. No limit in the map says that the program expects this failure (policy.cc).
//   3. The search (search.cc) bans that copy, and takes the next (candidates.cc), from the wheel
//      that libcusparse's RUNPATH names. It is no stub (vetting.cc), and now every symbol is
//      defined.
//   4. The fix (fix.cc) is the wheel's directory, since the model shows that it changes nothing
//   else.
//   5. A bridge (ldso/bridge.cc) makes glibc load exactly these files. For a start, variables do.
#include "resolver/plan/planner.h"

#include <algorithm>

#include "resolver/ldso/bridge.h"
#include "resolver/places/store_roots.h"
#include "resolver/plan/fix.h"
#include "resolver/plan/later_loads.h"
#include "resolver/plan/runtime_rules.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

bool Blames(const LoaderError& error, const Member& member) {
  return error.object == member.name ||
         (!member.path.empty() && Basename(error.object) == Basename(member.path));
}

// If the model expects a failure that glibc did not have, it is wrong about this process, and a
// plan would replace a library that glibc finds.
bool AgreesWithGlibc(const Prediction& alone, const LoaderError& error) {
  const auto& members = alone.closure.members;
  const int problem = alone.closure.FirstProblem();
  const auto is_named = [&](const Mismatch& mismatch) {
    return error.detail.contains(mismatch.symbol != nullptr ? mismatch.symbol->name
                                                            : mismatch.version);
  };
  // Another thread may have loaded the library that glibc missed.
  const auto has_come = [&](const Member& each) {
    return each.loaded && error.object == each.name;
  };
  return !error || std::ranges::any_of(members, has_come) ||
         (problem != kNoMember ? Blames(error, members[problem])
                               : std::ranges::any_of(alone.mismatches, is_named));
}

// A library that needs what ld.so grants only at a program's start, if that is what `error` is
// about.
std::optional<Finding> NeedsNewStart(Context& context, const Closure& closure,
                                     const LoaderError& error) {
  const bool tls = error.kind == LoaderError::kStaticTls;
  const Member* culprit = nullptr;
  if (tls || error.kind == LoaderError::kExecutableStack) {
    for (const Member& member : closure.members) {
      const ElfFile* elf = member.is_new() ? member.elf() : nullptr;
      if (elf == nullptr || !(tls ? elf->has_tls() : elf->wants_executable_stack())) continue;
      // Old glibcs name nobody.
      if (Blames(error, member) || error.object == "dlopen") culprit = &member;
    }
  } else if (!context.request.error || error.kind == LoaderError::kOther) {
    culprit = context.RefusedForItsStack(closure);
    if (culprit != nullptr && error && !Blames(error, *culprit)) culprit = nullptr;
  }
  if (culprit == nullptr) return std::nullopt;
  return Finding{.fault = tls ? Fault::kStaticTls : Fault::kExecutableStack,
                 .name = culprit->name,
                 .found = context.machine.fs.Tidy(culprit->path)};
}

void AdviseNewStart(Context& context, const Attempt& attempt, const Finding& culprit, Plan& plan) {
  plan.findings.push_back(culprit);
  plan.result = Result::kNeedsRestart;
  plan.fix = FindFix(context, attempt, {culprit.found});
  if (!plan.fix.empty()) return;
  if (culprit.fault == Fault::kExecutableStack) {
    plan.fix = FindFix(context, attempt);
    plan.fix.edits.push_back({EnvEdit::kPrepend, "GLIBC_TUNABLES", "glibc.rtld.execstack=2"});
  } else {
    plan.result = Result::kUnrepairable;
    plan.reason = {Objection::kNeedsHost};
  }
}

void AddBridge(Context& context, const Attempt& attempt, Plan& plan) {
  std::optional<std::string> bridge =
      BuildBridge(attempt.closure, context.loader, context.machine.fs);
  if (!bridge) {
    plan.reason = {Objection::kNoSearchOrder};
    if (!plan.fix.empty()) plan.result = Result::kNeedsRestart;
    return;
  }
  plan.result = Result::kRepairable;
  plan.bridge = *std::move(bridge);
  Strings paths;
  for (const Member& member : attempt.closure.members) {
    if (!member.is_new()) continue;
    plan.files.push_back({member.path, Cat(member.elf()->soname()), member.file->mapping.stamp()});
    paths.push_back(member.path);
  }
  plan.store_roots = FindStoreRoots(context.machine.fs, context.catalog.rules(), paths);
  const Member& root = attempt.closure.members.front();
  if (IsBareName(root.name) && Basename(root.path) != root.name && root.elf() != nullptr &&
      root.elf()->soname() != root.name) {
    plan.open_instead = root.path;
  }
}

void Adopt(Context& context, const Attempt& attempt, const LoaderError& refusal, Plan& plan) {
  std::string rule_id;
  for (const Choice& choice : attempt.choices) {
    const Origin& origin = choice.candidate.install->origin;
    if (IsRuntimeOfRule(context.machine.map, choice.natural.name, choice.natural.path, origin))
      rule_id = origin.name;
  }
  if (Objection conflict = FindRuntimeConflict(context, attempt.closure, rule_id)) {
    plan.reason = std::move(conflict);
    return;
  }
  if (!rule_id.empty()) {
    FixRule rule;
    ParseNumber(rule_id, &rule.id);
    plan.runtime_rules = EncodeRuntimeRules(context.machine.map, {rule});
  }
  if (const std::optional<Finding> culprit = NeedsNewStart(context, attempt.closure, refusal)) {
    AdviseNewStart(context, attempt, *culprit, plan);
    return;
  }
  if (refusal) plan.reason = {Objection::kRefusedByGlibc, refusal.text};
  if (refusal || (attempt.choices.empty() && attempt.constraints.extra_scope.empty())) return;
  plan.fix = FindFix(context, attempt);
  if (attempt.constraints.replace_loaded) {
    if (!plan.fix.empty() && !plan.is_start) plan.result = Result::kNeedsRestart;
  } else if (plan.is_start) {
    plan.start_edits = FindStartEdits(context, attempt, plan.fix);
    if (plan.start_edits.empty()) plan.reason = {Objection::kNoVariableCures};
    if (!plan.reason) plan.result = Result::kRepairable;
  } else {
    AddBridge(context, attempt, plan);
  }
  if (plan.result == Result::kRepairable) plan.later_search = LaterSearchOf(context, attempt);
}

// Before 2.31, a failed load can leave a NODELETE library mapped and never initialised. Whatever
// uses it afterwards may crash, so we plan for a process without it, and only advise.
std::optional<Plan> PlanAfterDamage(Context& context) {
  const auto left = std::ranges::find_if(context.process.objects, [&](const LoadedObject& object) {
    const LibraryFile* file = object.left_over ? context.loader.FileOf(object) : nullptr;
    return file != nullptr && file->elf->ResistsUnloading() &&
           std::ranges::contains(context.alone.closure.members, file, &Member::file);
  });
  if (left == context.process.objects.end()) return std::nullopt;
  Process clean = context.process;
  std::erase_if(clean.objects, [](const LoadedObject& object) { return object.left_over; });
  Plan plan = PlanLoad(context.machine, clean, context.request);
  if (plan.result == Result::kRepairable) {
    plan.result = Result::kNeedsRestart;
    plan.reason = {Objection::kHalfLoaded, left->path};
  }
  plan.loader_is_damaged = true;
  return plan;
}

}  // namespace

Prediction Predict(Machine& machine, const Process& process, const Request& request) {
  return std::move(Context(machine, process, request).alone);
}

Plan PlanLoad(Machine& machine, const Process& process, const Request& request) {
  Context context(machine, process, request);
  if (std::optional<Plan> plan = PlanAfterDamage(context)) return *std::move(plan);
  const Prediction& alone = context.alone;
  const bool is_start = request.kind == Request::kStart;
  Plan plan{.request = request.name,
            .is_start = is_start,
            .program = is_start ? machine.fs.Real(request.name) : process.program,
            .caller = request.requester.caller,
            .error = request.error.text};
  const bool only_at_start = request.error && NeedsNewStart(context, alone.closure, request.error);
  if (alone.works && !only_at_start) return plan;

  plan.result = Result::kUnrepairable;
  Policy policy(context);
  plan.reason = policy.hands_off();
  plan.only_claimed_names = plan.reason.kind == Objection::kUnclaimedName;
  if (!request.error && !context.FitsInAddressSpace()) {
    plan.reason = {Objection::kAddressSpaceLimit, Cat(AddressSpaceLimit() >> 10)};
  } else if (process.is_secure) {
    plan.reason = {Objection::kPrivileged};
  } else if (alone.closure.too_large) {
    plan.reason = {Objection::kTooManyLibraries, Cat(Loader::kMaxMembers)};
  } else if (!plan.reason && !only_at_start && !AgreesWithGlibc(alone, request.error)) {
    plan.reason = {Objection::kModelDisagrees};
  }
  Candidates candidates(context, policy);
  const SearchResult found = plan.reason
                                 ? SearchResult{.first = {{}, alone.closure, alone.mismatches}}
                                 : SearchCopies(context, policy, candidates);
  if (found.gave_up) plan.reason = {Objection::kTooManyAttempts, Cat(kMaxAttempts)};

  const Member& root = found.first.closure.members.front();
  plan.library_exists = !absl::IsNotFound(root.problem);
  plan.impact = policy.ImpactOfFailure(plan.library_exists);
  plan.remember_miss =
      context.IsBareMiss() && !plan.library_exists &&
      (!policy.request_is_alias() || candidates.All({alone.closure, root}).empty());
  // A healthy job makes many probes, and should not pay for their diagnosis.
  const bool matters = plan.impact != Impact::kExpected && plan.impact != Impact::kProbe;
  const bool trusts_model =
      plan.reason.kind != Objection::kModelDisagrees && !alone.closure.too_large;
  if (trusts_model && (request.list_copies || matters || plan.library_exists)) {
    // A search that was cut short has no verdict on most copies.
    const bool with_copies =
        !found.gave_up && (request.list_copies || (matters && !found.solution));
    plan.findings = FindingsOf(context, candidates, found, with_copies);
  }
  if (found.solution) {
    Adopt(context, *found.solution, only_at_start ? request.error : request.refusal, plan);
  }
  if (plan.result != Result::kRepairable && (matters || request.list_copies)) {
    plan.environment = context.catalog.environment();
    for (const Member& member : alone.closure.members) {
      if (member.elf() != nullptr) plan.libraries.push_back(machine.fs.Tidy(member.path));
    }
  }
  return plan;
}

Plan PlanBackEnd(Machine& machine, const Process& process, const Request& request) {
  Context context(machine, process, request);
  Plan plan{
      .request = request.name, .program = process.program, .caller = request.requester.caller};
  if (!CopyBeside(context, context.alone.closure, context.root())) return plan;
  Policy policy(context);
  Candidates candidates(context, policy);
  const SearchResult found = SearchCopies(context, policy, candidates);
  if (!found.solution) return plan;
  const Choice* root = found.solution->ChoiceFor(found.solution->closure.members.front());
  if (root == nullptr || root->candidate.install->origin.kind != Origin::kBackEnd) return plan;
  Adopt(context, *found.solution, {}, plan);
  // The first repair has told of its directories. Only what comes from others is news.
  plan.findings = FindingsOf(context, candidates, found, /*with_copies=*/false);
  std::erase_if(plan.findings,
                [](const Finding& each) { return each.origin.kind == Origin::kBackEnd; });
  return plan;
}

Plan PlanUnderRuntimeRules(Machine& machine, const Process& process, const Request& request) {
  Context context(machine, process, request);
  const bool is_start = request.kind == Request::kStart;
  Plan plan{.request = request.name,
            .is_start = is_start,
            .program = is_start ? machine.fs.Real(request.name) : process.program,
            .caller = request.requester.caller,
            .reason = FindRuntimeConflict(context, context.alone.closure, "")};
  const auto is_old_runtime = [&](const Member& member) {
    return FindNewerRuntime(context, member).has_value();
  };
  // A load that fails gets the newer runtime with its repair.
  if (!plan.reason && context.alone.works &&
      std::ranges::any_of(context.alone.closure.members, is_old_runtime)) {
    Policy policy(context);
    Candidates candidates(context, policy);
    const SearchResult found = SearchCopies(context, policy, candidates);
    if (!found.solution) return plan;
    Adopt(context, *found.solution, {}, plan);
    plan.findings = FindingsOf(context, candidates, found, /*with_copies=*/false);
  }
  if (plan.reason.kind == Objection::kStaticRuntime) plan.result = Result::kUnrepairable;
  return plan;
}

DriverState FindDriver(Machine& machine, const Process& process, const std::string& name,
                       const Strings& runpath, bool find_missing) {
  const auto request_for = [&](const std::string& each) {
    return Request{.kind = Request::kDependency,
                   .name = each,
                   .caller_directories = runpath,
                   .caller_has_runpath = true};
  };
  Loader loader(process, machine.fs, machine.files);
  const Member first = loader.Locate({.caller_directories = runpath, .caller_has_runpath = true},
                                     {}, kNoMember, name);
  DriverState state{first.path, first.rule, first.problem.ok()};
  if (!first.path.empty()) {
    state.objection =
        state.loads ? StubObjection(machine, name, first.path) : LoadObjection(first.problem);
    // A newer driver than the kernel module may be a forward-compatibility one.
    const Objection unfit = DriverObjection(machine, name, first.path);
    if (!state.objection && unfit.kind != Objection::kNewerDriver) state.objection = unfit;
    if (!state.objection) return state;
  }
  const auto alias = machine.map.rules.aliases.find(name);
  if (first.path.empty() && (!find_missing || alias != machine.map.rules.aliases.end()))
    return state;
  Strings names = {name};
  if (alias != machine.map.rules.aliases.end()) names.push_back(alias->second);
  for (const std::string& each : names) {
    const Request request = request_for(each);
    Context context(machine, process, request);
    Policy policy(context);
    for (const Candidate& copy :
         Candidates(context, policy).All({context.alone.closure, context.root()})) {
      state.copies.push_back({copy.path, copy.install->origin, copy.objection});
      if (state.usable.empty() && !copy.objection) state.usable = copy.path;
    }
  }
  return state;
}

}  // namespace dlmend
