#include "resolver/launch/inspection.h"

#include <algorithm>

#include "resolver/launch/program.h"

namespace dlmend {
namespace {

// The file's own site, unless the host lies in another of its environment, as torch often does.
std::string SiteOfHost(Machine& machine, const Host& host, const Requester& requester) {
  const auto has_it = [&](const std::string& site) {
    return std::ranges::all_of(host.libraries, [&](const std::string& library) {
      return !library.contains("{site}") || machine.fs.IsFile(Replace(library, "{site}", site));
    });
  };
  std::string own(SiteOf(requester.file));
  if (has_it(own)) return own;
  const Strings sites =
      FindEnvironment(requester, machine.map.python, machine.variables, machine.fs).sites;
  const auto found = std::ranges::find_if(sites, has_it);
  return found != sites.end() ? *found : own;
}

// An extension is not broken for lacking what its host provides, so we load the host first.
Strings AddHosts(Machine& machine, const Closure& closure, Process& process, Request& request) {
  const std::string& file = request.requester.file;
  Strings hosts;
  for (const Host& host : machine.map.hosts) {
    const auto is_needed = [&](const Member& member) {
      return MatchesAny(host.needs, member.name);
    };
    if (!MatchesFile(host.files, file) ||
        (!host.needs.empty() && std::ranges::none_of(closure.members, is_needed))) {
      continue;
    }
    const std::string site = SiteOfHost(machine, host, request.requester);
    if (!HostIsInstalled(host, site, machine.fs)) continue;
    Strings& symbols = request.binding.host_symbols;
    symbols.append_range(host.symbols);
    bool present = !host.symbols.empty();
    for (const std::string& library : host.libraries) {
      const std::string path = Replace(Replace(library, "{site}", site), "{dir}", Dirname(file));
      // Hosts load with RTLD_NOW, and one that would fail must not vouch for anything.
      if (path != file) present |= AddLoaded(machine, process, path, {.host_symbols = symbols});
    }
    if (present) hosts.push_back(host.name);
  }
  return hosts;
}

}  // namespace

bool HostIsInstalled(const Host& host, std::string_view site, FileSystem& fs) {
  const auto is_its_record = [&](const std::string& name) {
    return MatchesAny(host.installed, name);
  };
  return host.installed.empty() ||
         (!site.empty() && std::ranges::any_of(fs.List(Cat(site)), is_its_record));
}

Request RequestFor(Machine& machine, Request::Kind kind, const std::string& name,
                   const std::string& caller) {
  Request request{
      kind,
      name,
      {IsBareName(name) ? "" : machine.fs.Tidy(name), {}, caller},
      {.lazy = machine.variables.Get("LD_BIND_NOW").empty(), .unbound_is_failure = true},
      /*list_copies=*/true};
  std::string program = request.requester.file;
  if (kind != Request::kStart) {
    program = caller.empty() ? FindOnPath("python3", machine.variables, machine.fs) : "";
  }
  if (!program.empty()) request.requester.invoked_as = {machine.fs.Tidy(program)};
  return request;
}

Request RequestForFile(Machine& machine, const std::string& path, Request::Kind kind,
                       const std::string& caller) {
  const ElfFile* elf = IsBareName(path) ? nullptr : machine.files.Open(path).elf.get();
  const bool starts = elf != nullptr && elf->is_meant_to_start();
  return RequestFor(machine, starts ? Request::kStart : kind, path, caller);
}

Process ProcessFor(Machine& machine, const Variables& variables, const Request& request) {
  const bool is_start = request.kind == Request::kStart;
  Process process = NewProcess(variables, is_start ? request.name : "", machine.fs, machine.files);
  process.is_secure = is_start && GainsPrivilege(request.name);
  if (process.is_secure) {
    process.library_path.clear();
    return process;
  }
  for (const std::string& name : Preloads(variables)) {
    if (Basename(name) != "libdlmend.so") AddLoaded(machine, process, name);
  }
  if (!is_start) AddLoaded(machine, process, "libc.so.6");
  return process;
}

bool AddLoaded(Machine& machine, Process& process, const std::string& name,
               const BindingRules& rules) {
  const Prediction load = Predict(machine, process, {.name = name, .binding = rules});
  if (load.closure.FirstProblem() != kNoMember || AnyFatal(load.mismatches)) return false;
  for (const Member& member : load.closure.members) {
    if (member.is_new()) process.objects.push_back({member.path, Cat(member.elf()->soname())});
  }
  return true;
}

Inspection Inspect(Machine& machine, Process process, Request request) {
  Inspection inspection{Predict(machine, process, request)};
  inspection.plan.request = request.name;
  const bool works = inspection.standalone.works && !request.error;
  if (!works && request.kind != Request::kStart && !IsBareName(request.name)) {
    inspection.hosts = AddHosts(machine, inspection.standalone.closure, process, request);
  }
  inspection.hosted =
      inspection.hosts.empty() ? inspection.standalone : Predict(machine, process, request);
  if (!inspection.hosted.works || request.error)
    inspection.plan = PlanLoad(machine, process, request);
  return inspection;
}

}  // namespace dlmend
