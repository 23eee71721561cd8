#pragma once

#include <string>
#include <vector>

#include "resolver/survey/hazard.h"

namespace dlmend {

// What `dlmend doctor` shows.
struct Survey {
  struct FoundInstall {
    const Family* family;
    Install install;
    std::string version;
  };
  std::string python;  // whose wheels these are; empty if there is none
  std::vector<FoundInstall> installs;
  std::vector<Index::Overview> indexes;
  std::vector<FixRule> rules;
  // Of vendors of which this machine shows any sign: the state of each one's first driver.
  std::vector<std::pair<const Family*, DriverState>> drivers;
  std::vector<Hazard> hazards;
  std::vector<Diagnosis> failures;  // of the Python's frameworks

  bool HasError() const;
};

// For the environment of this request's requester.
Survey SurveyMachine(Machine& machine, const Request& request);

// Adds the loads of its frameworks, such as PyTorch, that fail for no hazard that it has.
void DiagnoseFrameworks(Machine& machine, const Request& request, Survey& survey);

// An environment's prefix, a path, or a command. Empty if it is none of these.
std::string InterpreterNamed(Machine& machine, const std::string& argument);

}  // namespace dlmend
