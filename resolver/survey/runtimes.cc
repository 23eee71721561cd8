// A process gets one libstdc++: whichever is asked for first. A pip wheel finds the system's and a
// conda package the environment's, so whether `import a, b` works depends on their order.
#include <algorithm>

#include "resolver/survey/surveyor.h"

namespace dlmend {

void FindRivalRuntimes(Surveyor& surveyor) {
  Machine& machine = surveyor.machine;
  Catalog& catalog = surveyor.catalog;
  Strings prefixes = catalog.environment().prefixes;
  const auto is_environment = [&](const std::string& each) { return catalog.IsEnvironment(each); };
  if (std::ranges::none_of(prefixes, is_environment)) return;
  prefixes.append_range(catalog.environment().base_prefixes);
  const auto elf_of = [&](const std::string& path) { return machine.files.Open(path).elf.get(); };
  const auto versions_in = [&](const std::string& path) { return elf_of(path)->versions().size(); };

  Loader loader(surveyor.process, machine.fs, machine.files);
  Hazard hazard{Hazard::kOldRuntime};
  for (const std::string& name : machine.map.rules.backward_compatible) {
    if (loader.LoadedAs(name) != nullptr) continue;  // the user has chosen
    Strings paths;
    for (const std::string& prefix : prefixes) paths.push_back(Join(Join(prefix, "lib"), name));
    for (Loader::Hit& hit : loader.AllHits({}, {}, kNoMember, name))
      paths.push_back(std::move(hit.path));
    std::erase_if(paths, [&](const std::string& path) { return elf_of(path) == nullptr; });
    if (paths.empty()) continue;
    const std::string oldest = std::ranges::min(paths, {}, versions_in);
    const std::string newest = std::ranges::max(paths, {}, versions_in);
    if (versions_in(oldest) == versions_in(newest)) continue;
    // Dependencies come first in the map, and imports fail on the last.
    hazard.names.insert(hazard.names.begin(), {machine.fs.Tidy(oldest), machine.fs.Tidy(newest)});
  }
  if (!hazard.names.empty()) surveyor.Add(std::move(hazard));
}

}  // namespace dlmend
