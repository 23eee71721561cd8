#include "resolver/render/modules.h"

#include "resolver/base/text.h"

namespace dlmend {

std::string ModuleCommand(const Fix& fix) {
  if (fix.modules.empty()) return "";
  std::string command;
  for (const std::string& each : fix.module_path) {
    Append(command, "module use ", ShellWord(each), " && ");
  }
  command += "module load";
  for (const std::string& each : fix.modules) Append(command, " ", ShellWord(each));
  return command;
}

std::string ChoiceNote(const Finding& finding) {
  if (finding.other_builds.empty() || !finding.copies.empty()) return "";
  return Cat("there was a choice: the index also has it in ", NameSome(finding.other_builds));
}

std::string IndexHelp(Machine& machine, const Plan& plan) {
  if (plan.result != Result::kUnrepairable ||
      std::ranges::none_of(plan.findings, &Finding::needs_install)) {
    return "";
  }
  if (const std::optional<IndexRecipe> recipe = machine.index.Outdated()) {
    return Cat("software has changed since it was indexed; run `", recipe->Command(), "` again");
  }
  if (machine.index.Exists() || machine.variables.Get("MODULEPATH").empty()) return "";
  return "if a module has it, run `dlmend index` once, and dlmend will look in every module";
}

}  // namespace dlmend
