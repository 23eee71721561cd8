#include <unistd.h>

#include <nlohmann/json.hpp>

#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/job/start.h"
#include "resolver/render/survey_report.h"

namespace dlmend {

int DoctorCommand(const std::string& python, bool json) {
  Machine machine(Variables::OfThisProcess());
  Request request = RequestFor(machine, Request::kDlopen, "");
  if (!python.empty()) {
    request.requester.invoked_as = {InterpreterNamed(machine, python)};
    if (request.requester.invoked_as.front().empty()) {
      Complain("error",
               Cat("--python: '", python, "' is neither an interpreter nor an environment"));
      return kWrongCall;
    }
  }
  Survey survey = SurveyMachine(machine, request);
  DiagnoseFrameworks(machine, request, survey);
  if (!machine.fs.IsFile(ShimPath())) survey.hazards.push_back({Hazard::kNoShim, ShimPath()});
  Print(json ? Dump(SurveyToJson(survey, machine), /*indented=*/true)
             : RenderSurvey(survey, machine, StyleOf(STDOUT_FILENO)));
  return survey.HasError() ? kProblemFound : kAllWell;
}

}  // namespace dlmend
