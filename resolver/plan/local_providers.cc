// A plug-in may count on its host's symbols being global, and fail when the host was loaded
// RTLD_LOCAL. Adding the host to the plug-in's scope cures that. But any loaded library might
// define a symbol of that name, above all a wheel's renamed copy of what the plug-in links to. It
// would fill the gaps of the older copy, and the plug-in would run half on each.
#include "resolver/plan/local_providers.h"

#include <algorithm>

namespace dlmend {
namespace {

// The caller, its dependencies, and the libraries in its directory or its vendor's install.
bool IsRelatedToCaller(Context& context, const std::string& path) {
  const std::string& caller = context.request.requester.caller;
  if (!IsAbsolute(caller)) return false;
  FileSystem& fs = context.machine.fs;
  if (fs.Real(Dirname(path)) == fs.Real(Dirname(caller)) ||
      Dirname(fs.Real(path)) == Dirname(fs.Real(caller))) {
    return true;
  }
  const Install* install = context.catalog.VendorInstallOf(caller);
  if (install != nullptr && context.catalog.Holds(*install, path)) return true;
  const Closure callers = context.loader.Predict({.names = {caller}});
  return std::ranges::contains(callers.members, path, &Member::path);
}

bool TypesAgree(const Import& import, const Elf64_Sym& definition) {
  const auto plain = [](int type) { return type == STT_GNU_IFUNC ? STT_FUNC : type; };
  const int wanted = plain(import.type);
  const int defined = plain(ELF64_ST_TYPE(definition.st_info));
  if (wanted == STT_TLS || defined == STT_TLS) return wanted == defined;
  return wanted == defined || wanted == STT_NOTYPE || defined == STT_NOTYPE;
}

// Whether `provider` defines something that the load gets from another library.
bool Overlaps(Context& context, const Attempt& attempt, const ElfFile& provider) {
  for (const Member& member : attempt.closure.members) {
    if (!member.is_new()) continue;
    for (const Import& import : member.elf()->Imports()) {
      const Elf64_Sym* definition = provider.Definition(import);
      // A weak definition is an inline function or a template, of which any copy will do.
      if (definition == nullptr || ELF64_ST_BIND(definition->st_info) != STB_GLOBAL ||
          member.elf()->BindingOf(import) == ElfFile::Binding::kNever ||
          std::ranges::contains(attempt.mismatches, &import, &Mismatch::symbol)) {
        continue;
      }
      if (std::ranges::none_of(attempt.constraints.extra_scope, [&](const std::string& added) {
            return context.machine.files.Open(added).elf->Defines(import);
          })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::string FindLocalProvider(Context& context, const Attempt& attempt, const Mismatch& mismatch) {
  if (mismatch.symbol == nullptr || mismatch.provider != kNoMember) return "";
  Import import = *mismatch.symbol;
  if (attempt.closure.members[mismatch.user].elf()->IsCalled(import)) import.type = STT_FUNC;
  Strings providers;
  for (const LoadedObject& object : context.process.objects) {
    const LibraryFile* file = object.global ? nullptr : context.loader.FileOf(object);
    const Elf64_Sym* definition = file != nullptr ? file->elf->Definition(import) : nullptr;
    if (definition == nullptr || !TypesAgree(import, *definition)) continue;
    const std::string_view stem = LibraryName(Basename(object.path)).stem;
    const bool is_other_version = std::ranges::any_of(
        attempt.closure.members,
        [&](const Member& each) { return LibraryName(Basename(each.name)).stem == stem; });
    if (!is_other_version && IsRelatedToCaller(context, object.path) &&
        !Overlaps(context, attempt, *file->elf)) {
      providers.push_back(object.path);
    }
  }
  // Of several, only the plug-in's host is evidently the right one.
  const std::string& caller = context.request.requester.caller;
  if (std::ranges::contains(providers, caller)) providers = {caller};
  const bool is_new = providers.size() == 1 &&
                      !std::ranges::contains(attempt.constraints.extra_scope, providers[0]);
  return is_new ? providers[0] : "";
}

}  // namespace dlmend
