// What `doctor` prints.
#pragma once

#include "resolver/render/diagnostic.h"
#include "resolver/survey/survey.h"

namespace dlmend {

std::string RenderSurvey(const Survey& survey, Machine& machine, const Style& style);
Json SurveyToJson(const Survey& survey, Machine& machine);

}  // namespace dlmend
