#include "resolver/map/map.h"

#include <algorithm>

namespace dlmend {

std::string_view Family::InstallHint(std::string_view library) const {
  return LongestMatch(install, library);
}

const Family* Map::Find(std::string_view name) const {
  for (const Family& family : families) {
    if (family.name == name) return &family;
  }
  return nullptr;
}

std::vector<const Family*> Map::Claimants(std::string_view library) const {
  std::vector<const Family*> claimants;
  for (const Family& family : families) {
    if (family.Claims(library)) claimants.push_back(&family);
  }
  return claimants;
}

std::vector<const Family*> Map::AllFamilies() const {
  std::vector<const Family*> all;
  all.reserve(families.size());
  for (const Family& family : families) all.push_back(&family);
  return all;
}

bool Map::ProgramsDoWithout(std::string_view library) const {
  return std::ranges::any_of(limits, [&](const Limit& limit) {
    const bool is_held_back = limit.depends_on_name_alone() && limit.reach <= Reach::kNamed;
    return (limit.quiet || (is_held_back && !rules.pin.contains(library))) &&
           MatchesAny(limit.name, library);
  });
}

bool Map::IsOptional(std::string_view library) const {
  return std::ranges::any_of(limits, [&](const Limit& limit) {
    return (limit.is_optional() || limit.reach == Reach::kLoaded) &&
           MatchesAny(limit.name, library);
  });
}

}  // namespace dlmend
