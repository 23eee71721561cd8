#include "resolver/render/survey_report.h"

#include <nlohmann/json.hpp>

#include "absl/time/civil_time.h"
#include "resolver/base/text.h"
#include "resolver/plan/vetting.h"
#include "resolver/render/hazards.h"
#include "resolver/render/rules_report.h"

namespace dlmend {
namespace {

std::string InColumns(const std::vector<Strings>& rows) {
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(row.size());
    for (auto [width, cell] : std::views::zip(widths, row)) width = std::max(width, cell.size());
  }
  std::string text;
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      Append(text, "  ", Printable(row[i]),
             std::string(i + 1 < row.size() ? widths[i] - row[i].size() : 0, ' '));
    }
    text += "\n";
  }
  return rows.empty() ? "  none\n" : text;
}

std::vector<Strings> SettingsInEffect(const Machine& machine) {
  const Mode mode = machine.settings.mode;
  const auto file = [&](const char* variable, const std::string& site_default, const char* unset) {
    const std::string value = machine.variables.Get(variable);
    return !value.empty() ? value : !site_default.empty() ? site_default : unset;
  };
  return {{"mode", mode == Mode::kRepair   ? "repair"
                   : mode == Mode::kReport ? "report"
                                           : "off"},
          {"log", file("DLMEND_LOG", machine.map.defaults.log, "standard error")},
          {"json", file("DLMEND_JSON", machine.map.defaults.json, "none")}};
}

std::vector<Diagnostic> HazardsOf(const Survey& survey, Machine& machine) {
  DiagnosticList list;
  for (const Hazard& hazard : survey.hazards) list.Add({DiagnosticOf(hazard)});
  for (const Diagnosis& failure : survey.failures) list.Add(DiagnosticsOf(machine, failure));
  return std::move(list).Take();
}

}  // namespace

std::string RenderSurvey(const Survey& survey, Machine& machine, const Style& style) {
  std::vector<Strings> installs;
  installs.reserve(survey.installs.size());
  for (const Survey::FoundInstall& found : survey.installs) {
    installs.push_back({found.family->title, found.version.empty() ? "-" : found.version,
                        Cat(found.install.root, " (", Describe(found.install.origin), ")")});
  }
  std::vector<Strings> drivers;
  for (const auto& [family, driver] : survey.drivers) {
    const std::string& file = driver.found.empty() ? driver.usable : driver.found;
    const std::string module = KernelModule(machine, *family);
    std::string kernel =
        module.empty() ? "; no kernel module is loaded" : Cat("; kernel module ", module);
    if (family->kernel_module.empty()) kernel.clear();
    drivers.push_back({family->drivers.front(),
                       Cat(file.empty() ? "no usable copy" : machine.fs.Real(file), kernel)});
  }
  std::vector<Strings> pythons;
  if (!survey.python.empty()) pythons.push_back({survey.python});
  std::string text =
      Cat(style.Strong("Python"), "\n", InColumns(pythons), style.Strong("Installs of vendors"),
          "\n", InColumns(installs), style.Strong("Drivers"), "\n", InColumns(drivers));
  std::vector<Strings> maps = {{"built in"}};
  for (const std::string& file : machine.map.files) maps.push_back({file});
  for (const Index::Overview& index : survey.indexes)
    maps.push_back(
        {Cat(index.path, " (written ",
             absl::FormatCivilTime(absl::CivilDay(absl::CivilSecond(1970) + index.written)), ")")});
  Append(text, style.Strong("Maps"), "\n", InColumns(maps), style.Strong("Settings"), "\n",
         InColumns(SettingsInEffect(machine)), "\n");
  if (!survey.rules.empty())
    Append(text, style.Strong("Steps of dlmend fix"), "\n", RenderRules(survey.rules), "\n");
  const std::vector<Diagnostic> hazards = HazardsOf(survey, machine);
  for (const Diagnostic& hazard : hazards) Append(text, Render(hazard, style));
  if (hazards.empty()) Append(text, style.Good("ok"), ": no hazard found\n");
  return text;
}

Json SurveyToJson(const Survey& survey, Machine& machine) {
  Json installs = Json::array();
  for (const Survey::FoundInstall& found : survey.installs) {
    installs.push_back({{"family", found.family->name},
                        {"version", OrNull(found.version)},
                        {"root", found.install.root},
                        {"origin", Describe(found.install.origin)},
                        {"directories", found.install.directories}});
  }
  Json drivers = Json::array();
  for (const auto& [family, driver] : survey.drivers) {
    drivers.push_back({{"name", family->drivers.front()},
                       {"found", OrNull(driver.found)},
                       {"usable", OrNull(driver.usable)},
                       {"kernel_module", OrNull(KernelModule(machine, *family))}});
  }
  Strings indexes;
  for (const Index::Overview& index : survey.indexes) indexes.push_back(index.path);
  Json hazards = Json::array();
  for (const Diagnostic& hazard : HazardsOf(survey, machine)) hazards.push_back(ToJson(hazard));
  return {{"schema", kSchema},
          {"python", OrNull(survey.python)},
          {"installs", installs},
          {"drivers", drivers},
          {"maps", machine.map.files},
          {"indexes", indexes},
          {"steps", ToJson(survey.rules)},
          {"hazards", hazards}};
}

}  // namespace dlmend
