// ld.so gives up on a program before any preloaded code runs, so its start is planned beforehand,
// with no error to hold the model against. The program's own ld.so therefore has the last word, in
// trace mode, which runs none of the program's code: once on the failure, and once on the repair.
#include "resolver/launch/launch.h"

#include "resolver/base/subprocess.h"
#include "resolver/launch/inspection.h"
#include "resolver/launch/program.h"
#include "resolver/launch/start_rules.h"
#include "resolver/places/store_roots.h"
#include "resolver/plan/runtime_rules.h"

namespace dlmend {
namespace {

// Nothing if ld.so could not be asked.
std::optional<bool> StartsUnderTrace(Machine& machine, const Variables& variables,
                                     const std::string& program) {
  Variables tracing;
  tracing.Define("LD_TRACE_LOADED_OBJECTS=1");
  tracing.Define("LD_WARN=1");
  for (const auto& [name, value] : variables.all()) {
    if (!name.starts_with("LD_DEBUG")) tracing.Define(Cat(name, "=", value));
  }
  const absl::StatusOr<Captured> trace =
      Capture({Cat(machine.files.Open(program).elf->interpreter()), machine.fs.Real(program)},
              tracing, Streams::kBoth);
  if (!trace.ok()) return std::nullopt;
  return trace->succeeded && !TraceShowsFailure(trace->text);
}

// The preloads are part of the start's load, as ld.so finds their dependencies after the program's.
Process AddPreloads(Machine& machine, const Variables& variables, Request& start) {
  constexpr size_t kLargestPreloadFile = size_t{64} << 10;
  Process process = NewProcess(variables, start.name, machine.fs, machine.files);
  Strings names = Preloads(variables);
  for (const std::string& line :
       Split(FileSystem::ReadFile("/etc/ld.so.preload", kLargestPreloadFile).value_or(""), '\n')) {
    names.append_range(Strings(
        absl::StrSplit(ForAbseil(Before(line, "#")), absl::ByAnyChar(" \t:"), absl::SkipEmpty())));
  }
  std::erase_if(names, [](const std::string& name) { return Basename(name) == "libdlmend.so"; });
  if (names.empty()) return process;
  Loader loader(process, machine.fs, machine.files);
  const Closure program = loader.Predict({.names = {start.name}, .is_program = true});
  for (const std::string& name : names) {
    // It passes over one that it cannot open, but not over one that lacks a library.
    if (loader.Locate({}, program, 0, name).problem.ok()) start.preloads.push_back(name);
  }
  return process;
}

std::optional<Plan> RepairStart(Machine& machine, const Variables& variables, Request start) {
  const Process process = AddPreloads(machine, variables, start);
  Plan plan = PlanLoad(machine, process, start);
  if (plan.result == Result::kHealthy && variables.IsSet(protocol::kRuntimeRulesVariable)) {
    plan = PlanUnderRuntimeRules(machine, process, start);
    if (plan.result != Result::kRepairable ||
        StartsUnderTrace(machine, variables.With(plan.start_edits), start.name) != true)
      return std::nullopt;
    return plan;
  }
  if (plan.result == Result::kHealthy ||
      StartsUnderTrace(machine, variables, start.name) != false) {
    return std::nullopt;
  }
  if (plan.result == Result::kRepairable &&
      StartsUnderTrace(machine, variables.With(plan.start_edits), start.name) != true) {
    plan.result = Result::kUnrepairable;
    plan.reason = {Objection::kRefusedByGlibc};
    plan.fix = {};
  }
  return plan;
}

// A driver that loads and does not work is a failure in whichever process meets it.
void PutRealDriversFirst(Machine& machine, Launch& launch) {
  const std::string program = ProgramBehind(launch.file, machine);
  const ElfFile* elf = machine.files.Open(program).elf.get();
  const Strings runpath = ExpandSearchPath(
      elf != nullptr ? elf->runpath().value_or("") : "", Dirname(machine.fs.Real(program)),
      NewProcess(launch.inherited, "", machine.fs, machine.files));
  for (const Family& family : machine.map.families) {
    for (const std::string& name : family.drivers) {
      launch.Bequeath(
          PutRealDriverFirst(machine, launch.inherited, family, name, runpath, /*or_none=*/false));
    }
  }
}

void PrepareJob(Machine& machine, const std::string& command, Launch& launch) {
  if (launch.file.empty()) {  // it may be one of a stack's own tools
    Variables all = machine.variables;
    for (const Plan& plan : PlanEveryStack(machine)) all = With(all, plan.fix);
    launch.file = FindOnPath(command, all, machine.fs);
  }
  PutRealDriversFirst(machine, launch);
  launch.inherited = launch.inherited.With(StacksOwnVariables(machine, launch.inherited));
}

// Later starts must be able to tell these directories from the user's.
void NoteAddedDirectories(const Variables& before, Variables& after) {
  std::vector<EnvEdit> notes;
  for (const char* name : {kLibraryPathVariable, "PYTHONPATH"}) {
    const Strings users = PathEntries(before.Get(name));
    for (const std::string& entry : PathEntries(after.Get(name))) {
      if (!std::ranges::contains(users, entry))
        notes.push_back({EnvEdit::kAppend, Cat(protocol::kAddedVariable), entry});
    }
  }
  after = after.With(notes);
}

// For this process alone: its shim removes the variable.
void SetRuntimeRules(const std::string& rules, Launch& launch) {
  if (!rules.empty()) launch.at_start.Define(Cat(protocol::kRuntimeRulesVariable, "=", rules));
}

// Nothing where the model has no say: it is of glibc's loader, and not of musl's or of a static
// program's. ld.so ignores our variables for a privileged one.
std::optional<Request> RequestToStart(Machine& machine, const std::string& file,
                                      const Strings& arguments) {
  const std::string program = ProgramBehind(file, machine, /*past_env=*/false);
  if (program.empty() || IsPrivileged(program) ||
      !Basename(machine.files.Open(program).elf->interpreter()).starts_with("ld-linux")) {
    return std::nullopt;
  }
  Request start = RequestFor(machine, Request::kStart, program);
  start.binding.unbound_is_failure = false;
  start.list_copies = machine.settings.verbose;
  if (program == file) start.requester.arguments = arguments;
  return start;
}

// ld.so does not trace such a program, so only a library that is nowhere is sure enough to speak
// of.
std::optional<Plan> FailureOfPrivileged(Machine& machine, const std::string& file) {
  const ElfFile* elf = GainsPrivilege(file) ? machine.files.Open(file).elf.get() : nullptr;
  if (elf == nullptr || !Basename(elf->interpreter()).starts_with("ld-linux")) return std::nullopt;
  const Inspection inspection =
      Inspect(machine, machine.variables, RequestFor(machine, Request::kStart, file));
  if (inspection.standalone.closure.FirstProblem() == kNoMember) return std::nullopt;
  return inspection.plan;
}

}  // namespace

std::string RefusalOfLoader(Machine& machine, const Process& process, const std::string& file) {
  Variables tracing;
  tracing.Define("LD_TRACE_LOADED_OBJECTS=1");
  for (const auto& [name, value] : process.variables.all()) {
    if (!name.starts_with("LD_DEBUG")) tracing.Define(Cat(name, "=", value));
  }
  const auto trace =
      Capture({process.objects.front().path, machine.fs.Absolute(file)}, tracing, Streams::kBoth);
  if (!trace.ok() || (trace->succeeded && !TraceShowsFailure(trace->text))) return "";
  for (const std::string& line : Split(trace->text, '\n')) {
    if (!line.starts_with('\t') || TraceShowsFailure(line))
      return Cat(Trim(line), line.empty() ? "it fails" : "");
  }
  return "it fails";
}

Launch PlanLaunch(Machine& machine, const std::string& command, const Strings& arguments,
                  bool is_job) {
  Launch launch{.inherited = machine.variables,
                .file = FindOnPath(command, machine.variables, machine.fs)};
  if (is_job) PrepareJob(machine, command, launch);
  const std::optional<Request> start = RequestToStart(machine, launch.file, arguments);
  if (start) SetUpUsedStacks(machine, *start, launch);
  const std::vector<FixRule> rules =
      start ? RulesForStart(machine, *start) : std::vector<FixRule>();
  launch.has_rules = !rules.empty();
  NoteAddedDirectories(machine.variables, launch.inherited);
  launch.at_start = launch.inherited;
  if (!start) {
    if (std::optional<Plan> plan = FailureOfPrivileged(machine, launch.file))
      launch.plans.push_back(*std::move(plan));
    return launch;
  }

  HideNothing(machine, *start, launch);
  const auto add = [&](std::optional<Plan> plan) {
    if (!plan) return;
    if (plan->result == Result::kRepairable)
      launch.at_start = launch.at_start.With(plan->start_edits);
    launch.plans.push_back(*std::move(plan));
  };
  add(ApplySavedEdits(machine, *start));
  if (launch.has_rules) {
    std::vector<FixRule> selected =
        SelectStartRules(machine, launch.at_start, *start, launch.file, arguments, rules);
    add(ApplyStartRules(machine, *start, selected));
    std::erase_if(selected, [](const FixRule& rule) { return rule.runtimes.empty(); });
    if (!selected.empty()) SetRuntimeRules(EncodeRuntimeRules(machine.map, selected), launch);
  }
  add(RepairStart(machine, launch.at_start, *start));
  if (!launch.plans.empty() && launch.plans.back().result == Result::kRepairable)
    SetRuntimeRules(launch.plans.back().runtime_rules, launch);
  if (!launch.plans.empty()) {
    Strings paths = Preloads(launch.at_start);
    paths.append_range(LibraryPathEntries(launch.at_start));
    launch.store_roots = FindStoreRoots(machine.fs, RulesFor(machine, start->requester), paths);
  }
  return launch;
}

bool StartsAsItIs(Machine& machine, const std::string& file) {
  for (const std::string_view name :
       {protocol::kStacksVariable, protocol::kAddedVariable, protocol::kRetryVariable}) {
    if (machine.variables.IsSet(name)) return false;
  }
  std::optional<Request> start = RequestToStart(machine, file, {});
  if (!start) return !GainsPrivilege(file);
  if (!RulesForStart(machine, *start).empty()) return false;
  return Predict(machine, AddPreloads(machine, machine.variables, *start), *start).works;
}

std::vector<Plan> PlanEveryStack(Machine& machine) {
  Launch launch{.inherited = machine.variables};
  PutRealDriversFirst(machine, launch);
  for (const Family& family : machine.map.families) {
    if (family.exported) {
      launch.Bequeath(SetUpStack(machine, launch.inherited, family, {}));
    } else if (!family.drivers.empty()) {
      launch.Bequeath(PutRealDriverFirst(machine, launch.inherited, family, family.drivers.front(),
                                         {}, /*or_none=*/true));
    }
  }
  return std::move(launch.plans);
}

}  // namespace dlmend
