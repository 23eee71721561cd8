#include "resolver/cures/cure_search.h"

namespace dlmend {
namespace {

constexpr size_t kLargestMountTable = size_t{4} << 20;

// A container's runtime mounts the host's libraries one by one.
bool IsAMountPoint(const std::string& file) {
  const auto table = FileSystem::ReadFile("/proc/self/mountinfo", kLargestMountTable);
  return std::ranges::any_of(Split(table.value_or(""), '\n'), [&](const std::string& line) {
    const Strings fields = Split(line, ' ');
    return fields.size() > 4 && Replace(fields[4], "\\040", " ") == file;
  });
}

}  // namespace

void NameOwner(CureSearch& search, const Finding& finding) {
  FileSystem& fs = search.machine.fs;
  const std::string& file = finding.fault == Fault::kBroken ? finding.found : finding.needed_by;
  if (!IsAbsolute(file) || search.records.OwnerOf(file) != nullptr) return;
  for (const std::string& each : {file, finding.found}) {
    if (!each.empty() && IsAMountPoint(fs.Real(each))) return search.Add(cause::HostsMount{each});
  }
  // To build it again would not bring a library that it lacks.
  if (finding.fault == Fault::kMissing &&
      (!finding.family.empty() || !finding.needs_install ||
       search.system.PackageFor(finding.name).kind == LinuxDistribution::Answer::kKnown)) {
    return;
  }
  for (std::string_view top = Dirname(file); top != "/" && !IsEnvironmentPrefix(top, fs);
       top = Dirname(top)) {
    for (const OwnerFacts& owner : search.facts.owners) {
      const auto is_there = [&](const std::string& marker) {
        return !fs.Resolve(Join(top, marker)).real.empty();
      };
      if (std::ranges::none_of(owner.markers, is_there)) continue;
      const std::string_view name = NormalName(Basename(top)).empty() ? "NAME" : Basename(top);
      return search.Add(cause::PartOf{owner.name, Cat(top), Replace(owner.help, "{name}", name)});
    }
  }
}

}  // namespace dlmend
