#include "resolver/render/explanations.h"

#include "resolver/base/text.h"
#include "resolver/cures/debian_table.h"
#include "resolver/render/general_cause.h"
#include "resolver/render/hazards.h"

namespace dlmend {
namespace {

Strings RunHelp(RunAdvice advice) {
  switch (advice) {
    case RunAdvice::kJob:
      return {"or start the job with `dlmend run --`"};
    case RunAdvice::kProgram:
      return {"or put `dlmend run --` right before that program"};
    case RunAdvice::kRetry:
      return {"or start the job with `dlmend run --retry --`"};
    case RunAdvice::kNone:
      break;
  }
  return {};
}

void AddWorkingLoad(const LoggedFailure& seen, const WorkingLoad& load, Diagnostic& cause) {
  if (!load.host.empty()) {
    cause.notes.push_back(Cat("here, ", ShortPath(load.request), " loads after ", load.host,
                              ", which brings that library"));
    cause.helps = {Cat("load ", load.host, " first")};
    return;
  }
  if (!load.refusal.empty()) {
    cause.notes.push_back("dlmend finds no fault, but ld.so refuses it here too: " + load.refusal);
    return;
  }
  cause.notes.emplace_back(
      "it loads in this shell, so the job ran in another environment or on another node");
  if (load.path.empty()) return;
  cause.notes.push_back(Cat("the copy that works is ", load.path, " (", RuleName(load.rule), ")"));
  if (!load.fix.empty()) {
    cause.helps = FixCommands(load.fix) + RunHelp(load.run);
  } else if (load.rule == Rule::kLibraryPath) {
    cause.helps = {Cat("give the job this shell's LD_LIBRARY_PATH, but not its other programs: ",
                       Dirname(load.path), " hides libraries that they may use")};
  } else if (seen.error && seen.error.kind != LoaderError::kNotFound) {
    cause.helps = {Cat("look for another ", load.library,
                       " on the job's LD_LIBRARY_PATH; "
                       "`dlmend explain` in the job's own environment gives the fix")};
  } else {
    cause.helps = {"run `dlmend explain` where the job ran, which may lack this file"};
    const DebianTable table(DebianTable::BuiltInText(), "");
    if (const std::string package = table.PackageOf(load.library); !package.empty())
      cause.notes.push_back(Cat("Debian ", table.release(), " has it in the package ", package));
  }
}

void AddFile(const Explanation& explanation, Diagnostic& cause) {
  const absl::Status& status = explanation.file_status;
  cause.notes.push_back(
      Cat("here, ", explanation.file, " ", status.ok() ? "is sound" : Message(status),
          explanation.seen->was_found() ? "; run `dlmend explain` where the job ran to learn more"
                                        : ""));
  if (!explanation.diagnosis) return;
  const CureWords words = WordsOf(*explanation.diagnosis);
  cause.notes.append_range(words.notes);
  if (!words.command.empty()) cause.helps = {words.command};
}

std::vector<Diagnostic> OfFailedLoad(Machine& machine, const Explanation& explanation,
                                     const Diagnostic& general) {
  const LoggedFailure& seen = *explanation.seen;
  Diagnosis diagnosis = explanation.diagnosis.value();
  Plan& plan = diagnosis.plan;
  // ctypes.util.find_library loads nothing, so no variable of ld.so's reaches it.
  const bool is_only_looked_for = !seen.error && !seen.message->names_library &&
                                  IsBareName(plan.request) && plan.result == Result::kRepairable;
  if (is_only_looked_for) plan.fix = {};
  std::vector<Diagnostic> found =
      DiagnosticsOf(machine, diagnosis, explanation.run != RunAdvice::kNone);
  if (is_only_looked_for) {
    found.back().helps = {
        ShellCommand(
            {EnvEdit::kPrepend, "DLMEND_PATH", Cat(Dirname(plan.findings.front().chosen))}),
        "and start the job under dlmend, which shows that directory to find_library"};
  }
  found.back().helps.append_range(RunHelp(explanation.run));
  Strings& notes = found.front().notes;
  if (explanation.is_guess) {
    notes.push_back(Cat("the log does not show what was being imported; ", ShortPath(plan.request),
                        " is what needs it here"));
  } else if (IsBareName(plan.request) && seen.error && (seen.is_import || !seen.program.empty())) {
    notes.emplace_back(
        "what needs it was not found here, and may lack more: `dlmend check FILE` lists it all");
  }
  if (!seen.error || seen.error.kind == LoaderError::kCannotOpen) notes.push_back(general.fact);
  if (found.back().helps.empty()) found.back().helps = general.helps;
  return found;
}

// What the log, the map and the machine's hazards say, with no load put to the model.
Diagnostic WithoutTheModel(const Explanation& explanation) {
  const LoggedFailure& seen = *explanation.seen;
  Diagnostic general = GeneralCause(seen);
  general.key = Cat(general.code, "\n", ShortPath(seen.error.object), "\n", seen.error.detail);
  if (explanation.severity == Severity::kNote) {
    const std::string why =
        seen.message != nullptr ? seen.message->cause : "programs do without it";
    return {Severity::kNote, "harmless", general.fact, seen.error ? Strings{why} : Strings(), {},
            general.key};
  }
  if (!seen.error.provider.empty())
    general.notes.push_back("the wrong copy is that of " + seen.error.provider);
  if (seen.message == nullptr) return general;
  // The general remedy can be the harmful one where more is known, as with GLIBC_ versions.
  if (!seen.message->help.empty() && !seen.message->wrapper) general.helps.clear();
  if (seen.message->harmless) general.notes.emplace_back("this time it ended the program");
  for (const Hazard& hazard : explanation.hazards) {
    const Diagnostic words = DiagnosticOf(hazard);
    general.notes.push_back("here, " + words.fact);
    for (const std::string& help : words.helps) AddOnce(general.helps, help);
  }
  return general;
}

std::vector<Diagnostic> OfExplanation(Machine& machine, const Explanation& explanation) {
  const LoggedFailure& seen = *explanation.seen;
  const KnownMessage* message = seen.message;
  const std::optional<Diagnosis>& diagnosis = explanation.diagnosis;
  std::vector<Diagnostic> found = {WithoutTheModel(explanation)};
  if (explanation.severity == Severity::kNote) return found;
  Diagnostic& general = found.front();
  bool has_command = false;
  switch (explanation.kind) {
    case Explanation::kLacksSetUp:
      general.notes.push_back("here, " + Sentence(explanation.set_up.front().findings.front()));
      for (const Plan& plan : explanation.set_up) general.helps.append_range(FixCommands(plan.fix));
      general.helps.append_range(RunHelp(RunAdvice::kJob));
      if (!message->help.empty()) general.helps.push_back("or " + message->help);
      return found;
    case Explanation::kFileHere:
      AddFile(explanation, general);
      break;
    case Explanation::kWorksHere:
      AddWorkingLoad(seen, explanation.working, general);
      break;
    case Explanation::kFailsHere:
      found = OfFailedLoad(machine, explanation, general);
      has_command = !diagnosis.value().plan.fix.empty() || diagnosis.value().cure.best() != nullptr;
      break;
    case Explanation::kLogAlone:
      if (seen.error.kind != LoaderError::kBadFile || !diagnosis || diagnosis->plan.fix.empty())
        break;
      general.notes.push_back(diagnosis->plan.findings.front().chosen + " would do");
      general.helps = FixCommands(diagnosis->plan.fix);
  }
  if (message == nullptr) return found;
  if (seen.error && !message->not_loader &&
      (!message->wrapper || !message->help.empty() || message->alternatives))
    found.front().notes.push_back(message->cause);
  if (!message->help.empty() && (!has_command || message->alternatives))
    AddOnce(found.back().helps, message->help);
  return found;
}

Strings WhereSeen(const std::vector<const LoggedFailure*>& tried) {
  const LoggedFailure& first = *tried.front();
  Strings notes = {Cat("seen in line ", first.first_line, " of the log",
                       first.count > 1 ? Cat(", and ", Count(first.count - 1, "more time")) : "")};
  Strings names;
  for (const LoggedFailure* each : tried) AddOnce(names, Basename(each->error.object));
  if (tried.size() > 1)
    notes.push_back(
        Cat("the program tried ", absl::StrJoin(names, ", "), " in turn, and needs one"));
  return notes;
}

}  // namespace

std::vector<Diagnostic> DiagnosticsOf(Machine& machine,
                                      const std::vector<Explanation>& explanations) {
  DiagnosticList list;
  for (const Explanation& explanation : explanations) {
    std::vector<Diagnostic> found = OfExplanation(machine, explanation);
    found.front().notes = WhereSeen(explanation.tried) + found.front().notes;
    list.Add(std::move(found));
  }
  return std::move(list).Take();
}

}  // namespace dlmend
