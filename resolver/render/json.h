// A diagnosis for programs. docs/json.md describes the fields.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "resolver/render/causes.h"
#include "resolver/render/messages.h"

namespace dlmend {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

void AddDiagnosis(const Map& map, const Diagnosis& diagnosis, Json& object);

Json ToJson(const Option& option, const Plan& plan);

// For a chosen file of no family, where it came from.
std::string FamilyOf(const Finding& finding);

Json OrNull(const std::string& text);

// Bytes that are not UTF-8 become U+FFFD. Ends in a newline.
std::string Dump(const Json& value, bool indented);

}  // namespace dlmend
