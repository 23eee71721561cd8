#include "resolver/render/json.h"

#include <nlohmann/json.hpp>

#include "resolver/base/text.h"
#include "resolver/render/modules.h"
#include "resolver/render/options.h"

namespace dlmend {

namespace {

constexpr size_t kMostFindingsInJson = 1000;

// In the order of their enumerations.
constexpr const char* kVerbNames[] = {"add",    "upgrade",  "restore", "exchange",
                                      "remove", "download", "build"};
constexpr const char* kActionNames[] = {"packages", "chmod", "link", "variable", "modules"};
constexpr const char* kBasisNames[] = {"record", "table", "guess"};
constexpr const char* kObstacleNames[] = {
    "no-program",  "no-root",     "read-only",      "changes-framework",  "changes-pinned",
    "other-index", "from-source", "loses-features", "breaks-requirement", "replaces-local-build"};

Json ActionToJson(const Action& action) {
  Json object = {{"kind", kActionNames[action.index()]}, {"argv", ArgvOf(action)}};
  if (const auto* packages = std::get_if<PackageChange>(&action)) {
    const auto& [manager, change] = *packages;
    object.update({{"verb", kVerbNames[change.verb]},
                   {"manager", manager->name},
                   {"target", OrNull(manager->target)},
                   {"specifications", change.specifications},
                   {"dry_run", manager->DryRun(change)}});
  }
  return object;
}

}  // namespace

Json ToJson(const Option& option, const Plan& plan) {
  Json actions = Json::array();
  for (const Action& action : option.actions) actions.push_back(ActionToJson(action));
  Json obstacles = Json::array();
  for (const Obstacle& each : option.obstacles) obstacles.push_back(kObstacleNames[each.kind]);
  return {{"command", ShellLine(option)},
          {"sure", option.is_sure()},
          {"can_run", option.can_run()},
          {"needs_root", option.NeedsRoot()},
          {"basis", kBasisNames[static_cast<size_t>(option.basis)]},
          {"covers", NamesOf(option.covers, plan)},
          {"leaves", NamesOf(option.leaves, plan)},
          {"obstacles", obstacles},
          {"actions", actions}};
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string FamilyOf(const Finding& finding) {
  return finding.family.empty() && !finding.chosen.empty() ? Describe(finding.origin)
                                                           : finding.family;
}

void AddDiagnosis(const Map& map, const Diagnosis& diagnosis, Json& object) {
  const Plan& plan = diagnosis.plan;
  const Option* best = diagnosis.cure.best();
  const Strings cure = best != nullptr ? Strings{ShellLine(*best)} : Strings();
  Json findings = Json::array();
  for (const Finding& finding : plan.findings) {
    if (findings.size() == kMostFindingsInJson) break;
    Json copies = Json::array();
    for (const Copy& copy : finding.copies) {
      copies.push_back({{"path", copy.path},
                        {"origin", Describe(copy.origin)},
                        {"objection", OrNull(Describe(copy.objection))},
                        {"choose", OrNull(CommandToChoose(copy))}});
    }
    const bool has_command =
        best != nullptr && finding.needs_install && best->covers.contains(findings.size());
    findings.push_back(
        {{"fault", FaultName(finding.fault)},
         {"name", finding.name},
         {"message", Printable(Sentence(finding))},
         {"needed_by", OrNull(finding.needed_by)},
         {"found", OrNull(finding.found)},
         {"chosen", OrNull(finding.chosen)},
         {"family", OrNull(FamilyOf(finding))},
         {"copies", copies},
         {"other_builds", finding.other_builds},
         {"install", OrNull(has_command ? cure.front() : InstallHint(map, finding))}});
  }
  object["severity"] =
      plan.result == Result::kHealthy ? Json() : Json(SeverityName(diagnosis.verdict.severity));
  object["findings"] = std::move(findings);
  object["fix"] = FixCommands(plan.fix);
  object["module_load"] = OrNull(ModuleCommand(plan.fix));
  object["cure"] = cure;
  object["cure_is_guess"] = best != nullptr && !best->is_sure();
  Json& options = object["options"] = Json::array();
  for (const Option& option : diagnosis.cure.options) options.push_back(ToJson(option, plan));
  object["reason"] = OrNull(DescribeReason(plan.reason));
}

std::string Dump(const Json& value, bool indented) {
  return value.dump(indented ? 2 : -1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) +
         "\n";
}

}  // namespace dlmend
