// A package has the default build of a library. A search path entry such as metis-5.1.0-int64/lib
// shows that the dependent expects another ABI under the same SONAME, even if it does not exist.
#include "resolver/cures/cure_search.h"
#include "resolver/ldso/process.h"
#include "resolver/places/build_words.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// A vendor keeps one ABI for a SONAME, but each site builds its own MPI.
bool HasSingleAbi(const CureSearch& search, const std::string& library) {
  const Map& map = search.machine.map;
  const auto has_built_in_claim = [&](const Family* family) {
    return std::ranges::any_of(std::span(family->libraries).first(family->built_in_claims),
                               [&](const std::string& claim) { return Matches(claim, library); });
  };
  return std::ranges::contains(search.facts.everywhere, library) ||
         (std::ranges::any_of(map.Claimants(library), has_built_in_claim) &&
          MpisOf(map, library, nullptr).empty());
}

// `file` has `directory` in its search path; it is empty for LD_LIBRARY_PATH.
bool NamesAbiVariant(CureSearch& search, const std::string& directory, const std::string& file,
                     const std::string& library) {
  // A directory in site-packages is for a wheel to create.
  if (!IsAbsolute(directory) || !SiteOf(Join(directory, library)).empty()) return false;
  bool names_library = false;
  bool has_variant_token = false;
  bool has_unknown_suffix = false;
  const std::string path = Replace(directory, WithArch("/{arch}-linux-gnu"), "");
  for (const std::string& component : Split(FromLastSharedFolder(path, file), '/')) {
    const BuildWords tokens = WordsOf(component, search.machine.map.rules.toolchains);
    const auto is_library_name = [&](const std::string& token) {
      return IsNamedAfter(token, library);
    };
    names_library |= std::ranges::any_of(tokens, is_library_name);
    for (const std::string& token : tokens) {
      has_variant_token |= MatchesAny(search.facts.abi_variants, token);
      has_unknown_suffix |= names_library && !is_library_name(token);
    }
  }
  if (names_library && has_variant_token) return true;
  // A directory with other libraries is on the search path for their sake.
  return (has_variant_token || has_unknown_suffix) &&
         std::ranges::none_of(search.machine.fs.List(directory),
                              [](const std::string& name) { return name.contains(".so"); });
}

}  // namespace

std::optional<cause::AbiVariantExpected> FindExpectedAbiVariant(CureSearch& search,
                                                                const Finding& finding) {
  if (finding.fault != Fault::kMissing || !IsBareName(finding.name) ||
      HasSingleAbi(search, finding.name))
    return std::nullopt;
  const Plan& plan = search.plan;
  Machine& machine = search.machine;
  for (const std::string& file :
       Strings{finding.needed_by, plan.caller, plan.program} + plan.libraries) {
    const ElfFile* elf = IsAbsolute(file) ? machine.files.Open(file).elf.get() : nullptr;
    if (elf == nullptr) continue;
    for (const std::string& entry :
         ExpandSearchPath(elf->runpath().value_or(elf->rpath()), Dirname(file), {})) {
      if (NamesAbiVariant(search, Clean(entry), file, finding.name))
        return cause::AbiVariantExpected{finding.name, Clean(entry), file};
    }
  }
  for (const std::string& entry : LibraryPathEntries(machine.variables)) {
    if (NamesAbiVariant(search, Clean(entry), "", finding.name))
      return cause::AbiVariantExpected{finding.name, Clean(entry), kLibraryPathVariable};
  }
  return std::nullopt;
}

}  // namespace dlmend
