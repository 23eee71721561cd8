#include "resolver/render/scan_report.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/render/file_report.h"

namespace dlmend {
namespace {

// One cause breaks many files, so each is given once, with the files that it breaks.
std::vector<Diagnostic> WithAffected(DiagnosticList list,
                                     const std::vector<Scan::FailingFile>& files) {
  std::map<Diagnostic*, Strings> affected;
  for (const Scan::FailingFile& file : files) {
    for (const Finding& finding : file.inspection.plan.findings) {
      if (Diagnostic* cause = list.Find(KeyOf(finding)))
        AddOnce(affected[cause], ShortPath(file.inspection.plan.request));
    }
  }
  for (const auto& [cause, names] : affected)
    cause->notes.insert(cause->notes.begin(), "it affects " + NameSome(names));
  return std::move(list).Take();
}

// One to a file: a healthy environment has dozens, and `check FILE` tells the rest.
std::vector<Diagnostic> WarningsOf(Machine& machine, const Scan& scan) {
  DiagnosticList list;
  for (const Scan::FailingFile& file : scan.warnings) {
    const Diagnosis diagnosis = Diagnose(machine, file);
    const std::vector<Diagnostic> all = DiagnosticsOf(machine, diagnosis);
    Diagnostic warning{.severity = diagnosis.verdict.severity,
                       .code = all.front().code,
                       .fact = all.front().fact,
                       .helps = FixCommands(diagnosis.plan.fix),
                       .key = all.front().key};
    if (all.size() > 1) warning.notes.push_back(Cat("and ", Count(all.size() - 1, "more fault")));
    warning.notes.push_back("only a warning, as " + Describe(diagnosis.verdict.why));
    if (const Option* best = diagnosis.cure.best(); best != nullptr && best->is_sure())
      warning.helps = {all.back().cure};
    list.Add({warning});
  }
  return WithAffected(std::move(list), scan.warnings);
}

std::vector<Diagnostic> ProblemsOf(Machine& machine, const Scan& scan) {
  DiagnosticList list;
  for (const Diagnosis& each : DiagnoseProblems(machine, scan))
    list.Add(DiagnosticsOf(machine, each));
  return WithAffected(std::move(list), scan.problems);
}

}  // namespace

std::vector<Diagnostic> DiagnosticsOf(Machine& machine, const Exports::Shortfall& shortfall,
                                      const Exports& exports) {
  DiagnosticList list;
  for (const Diagnosis& diagnosis : shortfall.diagnoses) {
    std::vector<Diagnostic> diagnostics = DiagnosticsOf(machine, diagnosis);
    const auto harm =
        std::ranges::find(exports.left_out, diagnosis.plan.fix.edits, &Exports::LeftOut::edits);
    if (harm != exports.left_out.end()) {
      diagnostics.back().helps = {Cat("no variable is set for this, as it would give ",
                                      ShortPath(harm->file), " another ", harm->library,
                                      "; dlmend's own repair changes only this load")};
    }
    list.Add(std::move(diagnostics));
  }
  return shortfall.scan ? WithAffected(std::move(list), shortfall.scan->problems)
                        : std::move(list).Take();
}

std::string RenderScan(Machine& machine, const Scan& scan, const std::string& directory,
                       bool strict, const Style& style) {
  std::string text;
  for (const Diagnostic& each : WarningsOf(machine, scan)) Append(text, Render(each, style), "\n");
  for (const Diagnostic& each : ProblemsOf(machine, scan)) Append(text, Render(each, style), "\n");
  Append(text, scan.Passes(strict) ? style.Good("ok") : style.Bad("failed"), ": ",
         Count(scan.checked, "file"), " checked in ", Printable(directory), ", ",
         scan.problems.empty() ? "none" : Cat(scan.problems.size()), " with a problem",
         scan.warnings.empty() ? "" : Cat(", ", scan.warnings.size(), " with a warning"), "\n");
  if (scan.has_python)
    Append(text,
           style.Faint("  not checked: libraries that Python code opens by name; a run of the job "
                       "under dlmend checks those"),
           "\n");
  std::map<std::string, size_t> reasons;
  for (const auto& [path, why] : scan.accepted) ++reasons[Describe(why)];
  if (scan.ignored != 0) reasons["ignored"] = scan.ignored;
  for (const auto& [why, count] : reasons) {
    Append(text, style.Faint(Printable(Cat("  not counted, as ", why, ": ", count))), "\n");
  }
  return text;
}

Json ScanToJson(Machine& machine, const Scan& scan, const std::string& directory, bool strict) {
  Json problems = Json::array();
  for (const Scan::FailingFile& each : scan.problems)
    problems.push_back(FileToJson(machine, each.inspection, Diagnose(machine, each)));
  Json warnings = Json::array();
  for (const Scan::FailingFile& each : scan.warnings) {
    warnings.push_back(FileToJson(machine, each.inspection, Diagnose(machine, each)));
    warnings.back()["warning"] = Describe(each.surroundings);
  }
  Json accepted = Json::array();
  for (const auto& [path, why] : scan.accepted)
    accepted.push_back({{"path", path}, {"reason", Describe(why)}});
  return {{"target", directory},     {"status", scan.Passes(strict) ? "healthy" : "problems"},
          {"checked", scan.checked}, {"ignored", scan.ignored},
          {"problems", problems},    {"warnings", warnings},
          {"excused", accepted}};
}

}  // namespace dlmend
