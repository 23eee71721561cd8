// A newer libstdc++ serves every user of an older one, but the first import decides which copy a
// process gets. So such a rule acts on loads that would succeed too.
//
// The exception is a file that was linked with -static-libstdc++. ld.so merges its STB_GNU_UNIQUE
// facet ids with those of the shared runtime, and two releases number their facets differently:
// `stream << 1.5` then silently writes nothing. shim/runtime_rules.cc is the other half.
#include "resolver/plan/runtime_rules.h"

#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// "ID FILE" for each rule that the process runs under.
Strings ListRuntimeRules(const Process& process) {
  Strings lines = Split(process.variables.Get(protocol::kRuntimeRulesVariable), '\n');
  lines.erase(lines.begin());
  return lines;
}

std::string FindLoadedStaticRuntime(Context& context) {
  Strings paths = {context.process.program};
  for (const LoadedObject& object : context.process.objects) paths.push_back(object.path);
  for (const std::string& path : paths) {
    const ElfFile* elf = IsBareName(path) ? nullptr : context.machine.files.Open(path).elf.get();
    if (elf != nullptr && HasStaticRuntime(context.machine.map, *elf)) return path;
  }
  return "";
}

}  // namespace

bool HasStaticRuntime(const Map& map, const ElfFile& file) {
  const auto is_unique = [&](const std::string& name) {
    const Elf64_Sym* symbol = file.Definition(Import(name));
    return symbol != nullptr && ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE;
  };
  return !std::ranges::contains(map.rules.backward_compatible, file.soname()) &&
         std::ranges::any_of(map.rules.static_runtime_symbols, is_unique);
}

std::string FindStaticRuntime(const Map& map, const Closure& closure) {
  for (const Member& member : closure.members) {
    if (member.elf() != nullptr && HasStaticRuntime(map, *member.elf())) return member.path;
  }
  return "";
}

std::string EncodeRuntimeRules(const Map& map, const std::vector<FixRule>& rules) {
  std::string text = Cat(absl::StrJoin(map.rules.static_runtime_symbols, ":"), ":");
  for (const FixRule& rule : rules) Append(text, "\n", rule.id, " ", rule.file);
  return text;
}

std::optional<NewerRuntime> FindNewerRuntime(Context& context, const Member& member) {
  Machine& machine = context.machine;
  if (!member.is_new() ||
      !std::ranges::contains(machine.map.rules.backward_compatible, member.name))
    return std::nullopt;
  for (const FixRule& rule : context.catalog.rules()) {
    // The script was identified at startup, and the working directory may have changed since.
    if (!rule.script.empty() &&
        !std::ranges::contains(ListRuntimeRules(context.process), Cat(rule.id, " ", rule.file)))
      continue;
    for (const FixRule::Runtime& runtime : rule.runtimes) {
      if (runtime.name != member.name ||
          std::ranges::contains(member.elf()->versions(), runtime.version))
        continue;
      for (const std::string& directory : rule.directories) {
        const std::string path = Join(directory, member.name);
        const LibraryFile& file = machine.files.Open(path);
        const Install* install = context.catalog.Make(
            {nullptr, {Origin::kFixRule, Cat(rule.id)}, Trust::kOwn}, {directory});
        if (install == nullptr || !file.AsLibrary().ok() ||
            !std::ranges::contains(file.elf->versions(), runtime.version) ||
            FileObjection(machine, context.request, member.name, path, *install))
          continue;
        if (!FindLoadedStaticRuntime(context).empty() ||
            !FindStaticRuntime(machine.map, context.alone.closure).empty())
          return std::nullopt;
        return NewerRuntime{{path, install, &file}, runtime.version};
      }
    }
  }
  return std::nullopt;
}

bool IsRuntimeOfRule(const Map& map, std::string_view name, std::string_view old_path,
                     const Origin& origin) {
  return origin.kind == Origin::kFixRule && !old_path.empty() &&
         std::ranges::contains(map.rules.backward_compatible, name);
}

Objection FindRuntimeConflict(Context& context, const Closure& closure, std::string rule_id) {
  std::string file = rule_id.empty() ? "" : FindLoadedStaticRuntime(context);
  if (const Strings rules = ListRuntimeRules(context.process); rule_id.empty() && !rules.empty())
    rule_id = Before(rules.front(), " ");
  if (rule_id.empty()) return {};
  if (file.empty()) file = FindStaticRuntime(context.machine.map, closure);
  if (file.empty()) return {};
  return {Objection::kStaticRuntime, context.machine.fs.Tidy(file), std::move(rule_id)};
}

}  // namespace dlmend
