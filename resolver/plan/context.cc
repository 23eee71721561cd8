#include "resolver/plan/context.h"

#include <algorithm>

namespace dlmend {
namespace {

constexpr int kFirstGlibcThatRefusesExecutableStacks = 41;

Load LoadFor(const Request& request) {
  Load load{.names = {request.name},
            .is_program = request.kind == Request::kStart,
            .caller_directories = request.caller_directories,
            .caller_has_runpath = request.caller_has_runpath};
  load.names.append_range(request.preloads);
  if (request.error.kind == LoaderError::kNotFound) load.known_missing = request.error.object;
  return load;
}

}  // namespace

Context::Context(Machine& the_machine, const Process& the_process, const Request& the_request)
    : machine(the_machine),
      process(the_process),
      request(the_request),
      load(LoadFor(request)),
      loader(process, machine.fs, machine.files),
      catalog(machine, process.variables, request.requester, process.default_directories),
      alone{loader.Predict(load)} {
  if (alone.closure.too_large) return;
  alone.mismatches = FindMismatches(alone.closure, request.binding, loader, machine.files);
  const bool binds =
      request.binding.unbound_is_failure ? alone.mismatches.empty() : !AnyFatal(alone.mismatches);
  alone.works =
      binds && alone.closure.FirstProblem() == kNoMember &&
      (request.error || (RefusedForItsStack(alone.closure) == nullptr && FitsInAddressSpace()));
}

bool Context::FitsInAddressSpace() const {
  const uint64_t limit = AddressSpaceLimit();
  uint64_t size = 0;
  for (const Member& member : alone.closure.members)
    size += member.elf() != nullptr ? member.elf()->mapped_size() : 0;
  return limit == 0 || size < limit;
}

const Member* Context::RefusedForItsStack(const Closure& closure) {
  if (load.is_program || process.glibc_minor < kFirstGlibcThatRefusesExecutableStacks) {
    return nullptr;
  }
  const auto wanting = std::ranges::find_if(closure.members, [](const Member& member) {
    return member.is_new() && member.elf()->wants_executable_stack();
  });
  if (wanting == closure.members.end()) return nullptr;
  const auto has_got_one = [&](const std::string& path) {
    const ElfFile* elf = IsBareName(path) ? nullptr : machine.files.Open(path).elf.get();
    return elf != nullptr && elf->wants_executable_stack();
  };
  const bool granted = std::ranges::contains(Split(process.variables.Get("GLIBC_TUNABLES"), ':'),
                                             "glibc.rtld.execstack=2") ||
                       has_got_one(process.program) ||
                       std::ranges::any_of(process.objects, has_got_one, &LoadedObject::path);
  return granted ? nullptr : &*wanting;
}

const Context::InstallsInUse& Context::InUse(const Family& family) {
  auto [entry, is_new] = in_use_.try_emplace(&family);
  InstallsInUse& in_use = entry->second;
  if (!is_new) return in_use;
  for (const LoadedObject& object : process.objects) {
    if (!family.Claims(Basename(object.path))) continue;
    const Install* install = catalog.InstallOf(object.path);
    if (install == nullptr ||
        std::ranges::count(in_use, install, &InstallsInUse::value_type::first))
      continue;
    // Two vendors may claim a name, and then it is the other's copy.
    const Family* owner = install->family;
    if (owner != nullptr && owner != &family && owner->Claims(Basename(object.path))) continue;
    in_use.emplace_back(install, object.path);
  }
  return in_use;
}

PackageRecords& Context::Wheels() {
  return wheels_ ? *wheels_ : wheels_.emplace(catalog.environment().sites, Strings(), machine.fs);
}

PackageRecords* Context::CondaPackages(const std::string& prefix) {
  if (!machine.fs.IsDirectory(Join(prefix, "conda-meta"))) return nullptr;
  return &conda_packages_.try_emplace(prefix, Strings(), Strings{prefix}, machine.fs).first->second;
}

}  // namespace dlmend
