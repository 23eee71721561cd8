#include "resolver/survey/survey.h"

#include <sys/stat.h>
#include <unistd.h>

#include "resolver/base/strings.h"
#include "resolver/launch/program.h"
#include "resolver/map/map_sources.h"
#include "resolver/scan/distributions.h"
#include "resolver/scan/listed_files.h"
#include "resolver/survey/surveyor.h"

namespace dlmend {
namespace {

void SurveyLibraryPath(Surveyor& surveyor) {
  for (const std::string& directory : surveyor.process.library_path) {
    if (IsAbsolute(directory)) {
      FindHarmToSystemPrograms(surveyor, directory);
      continue;
    }
    surveyor.Add({Hazard::kRelativePath});
  }
}

// Root reads any file, and so would not notice that the users' jobs cannot.
void FindPrivateSiteMaps(Surveyor& surveyor) {
  for (const std::string& file : surveyor.machine.map.files) {
    if (Dirname(file) != kSiteConfigFolder) continue;
    if ((surveyor.machine.fs.Resolve(file).mode & S_IROTH) != 0) continue;
    surveyor.Add({Hazard::kPrivateMap, file});
  }
}

// Root could make the directory, and so would not notice that the users' jobs cannot.
void FindAbsentLogDirectories(Surveyor& surveyor) {
  const SiteDefaults& defaults = surveyor.machine.map.defaults;
  for (const std::string& pattern : {defaults.log, defaults.json}) {
    const std::string directory(Dirname(Cat(Before(pattern, "%"), "x")));
    if (IsAbsolute(pattern) && access(directory.c_str(), W_OK | X_OK) != 0)
      surveyor.Add({Hazard::kNoLogDirectory, directory});
  }
}

}  // namespace

Survey SurveyMachine(Machine& machine, const Request& request) {
  Surveyor surveyor(machine, request);
  if (!request.requester.invoked_as.empty())
    surveyor.survey.python = request.requester.invoked_as.front();
  SurveyInstalls(surveyor);
  FindShadowedWheels(surveyor);
  FindRivalRuntimes(surveyor);
  SurveyLibraryPath(surveyor);
  SurveyDrivers(surveyor);
  FindPrivateSiteMaps(surveyor);
  FindAbsentLogDirectories(surveyor);
  for (const std::string& warning : machine.Warnings())
    surveyor.Add({Hazard::kBadSetting, warning});
  return std::move(surveyor.survey);
}

void DiagnoseFrameworks(Machine& machine, const Request& request, Survey& survey) {
  if (std::ranges::contains(survey.hazards, Hazard::kBreaksWheel, &Hazard::kind)) return;
  for (const std::string& site :
       FindEnvironment(request.requester, machine.map.python, machine.variables, machine.fs)
           .sites) {
    for (const Scan::FailingFile& file : FilesUnlikeTheirRecords(machine, site))
      survey.failures.push_back(Diagnose(machine, file));
    for (const Host& host : machine.map.hosts) {
      for (const std::string& library : host.installed.empty() ? host.libraries : Strings()) {
        const std::string path = Replace(library, "{site}", site);
        if (!library.contains("{site}") || !machine.fs.IsFile(path)) continue;
        Request load = RequestFor(machine, Request::kDlopen, path);
        load.requester.invoked_as = request.requester.invoked_as;
        const Inspection inspection = Inspect(machine, machine.variables, load);
        const Plan& plan = inspection.plan;
        // A machine with no accelerator is healthy.
        if (plan.result == Result::kHealthy || plan.impact == Impact::kMayRecover ||
            AbsentDriverOf(machine.map, plan) != nullptr) {
          continue;
        }
        survey.failures.push_back(Diagnose(machine, inspection, {}));
      }
    }
  }
}

bool Survey::HasError() const {
  return std::ranges::any_of(
             hazards,
             [](const Hazard& each) { return each.traits().severity == Severity::kError; }) ||
         std::ranges::any_of(failures, [](const Diagnosis& each) {
           return each.verdict.severity == Severity::kError;
         });
}

std::string InterpreterNamed(Machine& machine, const std::string& argument) {
  FileSystem& fs = machine.fs;
  for (const std::string& path : {Join(argument, "bin/python3"), Join(argument, "bin/python"),
                                  FindOnPath(argument, machine.variables, fs)}) {
    if (!path.empty() && fs.IsFile(path) && access(path.c_str(), X_OK) == 0) return fs.Tidy(path);
  }
  return "";
}

}  // namespace dlmend
