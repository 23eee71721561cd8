// What the parts of a survey share.
#pragma once

#include <algorithm>

#include "resolver/survey/survey.h"

namespace dlmend {

struct Surveyor {
  Surveyor(Machine& the_machine, const Request& the_request)
      : machine(the_machine),
        request(the_request),
        process(ProcessFor(machine, machine.variables, request)),
        catalog(machine, machine.variables, request.requester, process.default_directories) {}

  void Add(Hazard hazard) {
    const auto is_the_same = [&](const Hazard& other) {
      return other.kind == hazard.kind && other.subject == hazard.subject &&
             (!hazard.subject.empty() || other.names == hazard.names);
    };
    if (std::ranges::none_of(survey.hazards, is_the_same))
      survey.hazards.push_back(std::move(hazard));
  }

  Machine& machine;
  const Request& request;
  const Process process;
  Catalog catalog;
  Strings wheel_libraries;  // vendors' libraries in the Python's own wheels
  Survey survey;
};

// installs.cc; it comes first, as it lists the wheels' libraries.
void SurveyInstalls(Surveyor& surveyor);
// driver_hazards.cc
void SurveyDrivers(Surveyor& surveyor);
// runtimes.cc
void FindRivalRuntimes(Surveyor& surveyor);
// shadowed_wheels.cc
void FindShadowedWheels(Surveyor& surveyor);
// broken_programs.cc: what one entry of LD_LIBRARY_PATH does to the system's.
void FindHarmToSystemPrograms(Surveyor& surveyor, const std::string& directory);

}  // namespace dlmend
