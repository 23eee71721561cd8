#include "resolver/cures/action.h"

namespace dlmend {

Command ArgvOf(const Action& action) {
  if (const auto* packages = std::get_if<PackageChange>(&action))
    return packages->manager->Argv(packages->change);
  if (const auto* mode = std::get_if<ModeChange>(&action)) {
    return {(mode->uses_sudo ? Strings{"sudo"} : Strings()) +
            Strings{"chmod", mode->is_directory ? "a+rx" : "a+r", mode->path}};
  }
  if (const auto* link = std::get_if<NewLink>(&action))
    return {{"mkdir", "-p", Cat(Dirname(link->path))}, {"ln", "-sfn", link->target, link->path}};
  return {};
}

}  // namespace dlmend
