// A package may ship one build of a library for each release of a dependency, and try them in turn:
// libtorchcodec7.so for FFmpeg 7, then 6, 5 and 4. It needs only one. So they are one failure,
// whose cure is that of the build that is easiest to cure, and no failure at all if one has loaded.
#include "resolver/diagnose/builds.h"

#include <algorithm>

#include "resolver/base/strings.h"

namespace dlmend {

bool AreBuildsOfOneLibrary(Machine& machine, const std::string& a, const std::string& b) {
  if (IsBareName(a) && IsBareName(b)) return a != b && LibraryName(a).stem == LibraryName(b).stem;
  if (IsBareName(a) || IsBareName(b) || WithoutDigits(Basename(a)) != WithoutDigits(Basename(b)) ||
      machine.fs.Real(Dirname(a)) != machine.fs.Real(Dirname(b))) {
    return false;
  }
  const ElfFile* one = machine.files.Open(a).elf.get();
  const ElfFile* other = machine.files.Open(b).elf.get();
  if (one == nullptr || other == nullptr) return false;
  return std::ranges::any_of(one->needed(), [&](std::string_view name) {
    return !std::ranges::contains(other->needed(), name) &&
           std::ranges::any_of(other->needed(), [&](std::string_view instead) {
             return LibraryName(instead).stem == LibraryName(name).stem;
           });
  });
}

std::optional<Diagnosis> DiagnoseAmongBuilds(Machine& machine, const Process& process,
                                             const Request& request, const Strings& also_failed,
                                             const Evidence& evidence) {
  const auto is_other_build = [&](const std::string& path) {
    return AreBuildsOfOneLibrary(machine, request.name, path);
  };
  if (!IsBareName(request.name) &&
      std::ranges::any_of(process.objects, is_other_build, &LoadedObject::path))
    return std::nullopt;

  // Of equals, the program prefers the one that it tried first.
  Strings names = also_failed;
  std::erase_if(names, [&](const std::string& each) {
    return each != request.name && !is_other_build(each);
  });
  AddOnce(names, request.name);
  std::optional<Diagnosis> best;
  for (const std::string& name : names) {
    Request each = request;
    if (name != request.name) {
      each.name = name;
      each.requester.file = IsBareName(name) ? "" : machine.fs.Tidy(name);
      each.error = {};
    }
    Diagnosis diagnosis = Diagnose(machine, PlanLoad(machine, process, each), evidence);
    if (name != request.name && diagnosis.plan.result != Result::kUnrepairable && IsBareName(name))
      continue;
    if (!best || EffortToCure(diagnosis) < EffortToCure(*best)) best = std::move(diagnosis);
  }
  // A library that exists is asked about by itself, but of bare names only the last.
  if (!best || (best->plan.request != request.name && !IsBareName(request.name)))
    return std::nullopt;
  best->plan.error = Replace(request.error.text, request.name, best->plan.request);
  for (const std::string& name : names) {
    if (name != best->plan.request) best->plan.other_builds.emplace_back(Basename(name));
  }
  return best;
}

}  // namespace dlmend
