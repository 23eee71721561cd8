// Every library is there, and a symbol or a version is not. The loader's error names the user. The
// work is to find who was meant to provide it, and to say in packages how the two differ.
#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/cures/cure_search.h"
#include "resolver/cures/symbols.h"
#include "resolver/ldso/loader.h"

namespace dlmend {
namespace {

constexpr std::string_view kGlibcVersion = "GLIBC_";
constexpr size_t kMostSymbolsWeighed = 8;

Strings PlainSymbols(const Finding& finding) {
  Strings symbols;
  for (const auto& [name, version] : finding.symbols) {
    if (!name.empty() && symbols.size() < kMostSymbolsWeighed) symbols.push_back(name);
  }
  return symbols;
}

// "2.38" for GLIBC_2.38.
std::string NewestGlibcIn(const std::vector<VersionNeed>& needs) {
  std::string newest;
  for (const VersionNeed& need : needs) {
    const std::string_view version = need.version;
    const std::string_view number = After(version, kGlibcVersion);
    if (!version.starts_with(kGlibcVersion) || !IsVersion(number)) continue;
    if (newest.empty() || IsNewer(number, newest)) newest = number;
  }
  return newest;
}

bool DiagnoseGlibc(CureSearch& search, const Finding& finding) {
  LibraryFiles& files = search.machine.files;
  const ElfFile* user = files.Open(finding.needed_by).elf.get();
  const auto is_glibcs = [](const MissingSymbol& each) {
    return each.version.starts_with(kGlibcVersion);
  };
  if (user == nullptr || std::ranges::none_of(finding.symbols, is_glibcs)) return false;
  // A release need not have added a version, so its banner knows better.
  const ElfFile* libc = files.Open(Join(Dirname(finding.found), "libc.so.6")).elf.get();
  std::string_view release = libc != nullptr ? After(libc->bytes(), " release version ") : "";
  release = release.substr(0, release.find_first_not_of("0123456789."));
  if (release.ends_with('.')) release.remove_suffix(1);
  cause::OldGlibc cause{.user = search.SoftwareOf(finding.needed_by), .installed = Cat(release)};
  for (const MissingSymbol& each : finding.symbols | std::views::filter(is_glibcs)) {
    if (IsVersion(After(each.version, kGlibcVersion))) {
      cause.needed = NewestGlibcIn(user->version_needs());
    } else {
      AddOnce(cause.features, each.version);
    }
  }
  search.Add(std::move(cause));
  return true;
}

// Code that was compiled with -fopenmp and linked without, or as C++ and linked as C.
bool DiagnoseRuntime(CureSearch& search, const Finding& finding, const Strings& symbols) {
  // omp_* is in every runtime, so the last rule that fits any symbol is the most particular.
  const std::string* runtime = nullptr;
  for (const auto& [library, patterns] : search.facts.runtimes) {
    const Strings& defined = patterns;
    if (std::ranges::any_of(symbols,
                            [&](const std::string& each) { return MatchesAny(defined, each); }))
      runtime = &library;
  }
  const auto is_linked = [&](const std::string& path) {
    return Basename(path).starts_with(Before(*runtime, ".so"));
  };
  if (runtime == nullptr || std::ranges::any_of(search.plan.libraries, is_linked)) return false;
  Machine& machine = search.machine;
  const Process process = NewProcess(machine.variables, "", machine.fs, machine.files);
  Loader loader(process, machine.fs, machine.files);
  const Closure closure = loader.Predict({.names = {*runtime}});
  const bool is_absent = closure.FirstProblem() != kNoMember;
  const auto defines = [&](const std::string& each) {
    return closure.members.front().elf()->Defines(Import(each));
  };
  if (!is_absent && std::ranges::none_of(symbols, defines)) return false;
  search.Add(cause::UnlinkedRuntime{search.SoftwareOf(finding.needed_by), *runtime});
  const std::vector<Action> preload = {EnvEdit{EnvEdit::kPrepend, kPreloadVariable, *runtime}};
  if (is_absent) {
    OfferLibrary(search, {*runtime, finding.needed_by}, preload);
  } else {
    search.Offer({.actions = preload, .basis = Basis::kTable});
  }
  return true;
}

// A conda package whose later releases are known to have dropped the symbol.
bool DiagnoseDroppedSymbol(CureSearch& search, const Finding& finding, const Strings& symbols) {
  for (const std::string& symbol : symbols) {
    const std::string older = Lookup(search.facts.conda_by_symbol, symbol);
    const Package* provider = search.records.Find(Installer::kConda, CondaName(older));
    if (provider == nullptr) continue;
    search.Add(cause::OlderThanUser{.user = search.SoftwareOf(finding.needed_by),
                                    .provider = {provider->name, provider->version},
                                    .may_be_newer = true});
    OfferFromConda(search, older, provider);
    return true;
  }
  return false;
}

bool DiagnoseCxxAbi(CureSearch& search, const Finding& finding, const Strings& symbols) {
  for (const std::string& symbol : symbols) {
    for (const std::string& path : search.plan.libraries) {
      const ElfFile* elf = search.machine.files.Open(path).elf.get();
      if (elf == nullptr || !DefinesForOtherAbi(*elf, symbol)) continue;
      search.Add(cause::OtherCxxAbi{search.SoftwareOf(finding.needed_by), search.SoftwareOf(path),
                                    UsesCxx11Abi(symbol)});
      return true;
    }
  }
  return false;
}

// The library of the load whose own symbols are most like this one.
std::string LikeliestProvider(CureSearch& search, const Finding& finding,
                              const std::string& symbol) {
  const LibraryFile* user = &search.machine.files.Open(finding.needed_by);
  std::string best;
  size_t most = 0;
  for (const std::string& path : search.plan.libraries) {
    const LibraryFile& file = search.machine.files.Open(path);
    if (&file == user || file.elf == nullptr || MatchesFile(search.machine.map.rules.exclude, path))
      continue;
    if (const size_t likeness = Resemblance(*file.elf, symbol); likeness > most)
      std::tie(best, most) = std::pair(path, likeness);
  }
  return best;
}

// The wheel that the map says owns the symbol's namespace.
const Package* WheelThatDefines(CureSearch& search, const std::string& symbol) {
  const std::string name = Demangled(symbol);
  const std::string_view head = Before(Before(name, "("), "<");
  const std::string_view qualified =
      head.substr(head.rfind(' ') + 1);  // after "vtable for", or a return type
  for (const DistributionFacts& known : search.facts.distributions) {
    if (MatchesAny(known.defines, qualified))
      return search.records.Find(Installer::kPip, known.name);
  }
  return nullptr;
}

}  // namespace

void DiagnoseMismatch(CureSearch& search, const Finding& finding) {
  // What an absent library would have defined is undefined too.
  const bool is_undefined = finding.fault == Fault::kUndefinedSymbol;
  const auto is_absent = [](const Finding& each) {
    return each.fault <= Fault::kBroken && each.chosen.empty();
  };
  if (finding.objection.kind == Objection::kNeedsLibrary) return;
  if (is_undefined && std::ranges::any_of(search.plan.findings, is_absent)) return search.Excuse();
  if (DiagnoseGlibc(search, finding) || (!is_undefined && DiagnoseCopies(search, finding))) return;
  if (!is_undefined && RestoreListedFile(search, finding.name)) return;
  const Strings symbols = PlainSymbols(finding);
  if (is_undefined && (symbols.empty() || DiagnoseRuntime(search, finding, symbols) ||
                       DiagnoseDroppedSymbol(search, finding, symbols))) {
    return;
  }
  const bool is_abi_known = DiagnoseCxxAbi(search, finding, symbols);

  const Package* user = search.records.OwnerOf(finding.needed_by);
  const Package* provider =
      is_undefined && finding.found.empty() ? WheelThatDefines(search, symbols.front()) : nullptr;
  std::string file = finding.found;
  if (provider == nullptr || provider == user) {
    if (file.empty() && !symbols.empty())
      file = LikeliestProvider(search, finding, symbols.front());
    provider = search.records.OwnerOf(file);
  }
  const Need need{is_undefined ? Cat(Basename(file)) : finding.name, finding.needed_by};
  if (RestoreOverwritten(search, file, need) || DiagnoseCompanion(search, need)) return;
  if (provider != nullptr && provider == user)
    return Restore(search, *user);  // two releases' files
  if (provider != nullptr && provider->installer == Installer::kPip) {
    return DiagnoseWheelPair(search, need, *provider, is_abi_known);
  }
  if (OfferCondaPin(search, user, provider) || is_abi_known) return;
  const auto breaks_its_pin = [&](const std::string& path) {
    return OfferCondaPin(search, user, search.records.OwnerOf(path));
  };
  if (provider == nullptr && std::ranges::any_of(search.plan.libraries, breaks_its_pin)) return;
  if (file.empty()) {
    // The wheel was built wrongly, and its makers may have noticed since.
    if (user != nullptr && user->installer == Installer::kPip && search.is_needed &&
        search.records.IsFromAnIndex(*user) && !user->version.contains("+") &&
        search.FactsOf(user) == nullptr) {
      if (const std::optional<Requirement> wheel = Requirement::Parse(user->name)) {
        OfferWheel(search, *wheel, need, Basis::kGuess, Change::kUpgrade);
      }
    }
    return search.Add(cause::NoProvider{search.SoftwareOf(need.user)});
  }

  // The system's copy is standing in for a package that is absent.
  if (provider == nullptr &&
      OfferCondaDependency(search, user, need.library, /*by_name_only=*/true))
    return;

  // Libraries add versions and seldom drop them. A plain symbol may have gone as well as not come
  // yet.
  const bool is_older = std::ranges::any_of(
      finding.symbols, [](const MissingSymbol& each) { return !each.version.empty(); });
  const std::string conda =
      provider == nullptr ? LookupLibrary(search.facts.conda, need.library) : "";
  search.Add(cause::OlderThanUser{search.SoftwareOf(need.user), search.SoftwareOf(file),
                                  need.library, search.conda_prefix().empty() ? conda : "",
                                  !is_older});
  if (provider != nullptr) {
    const Change update{.verb = Change::kUpgrade,
                        .specifications = {provider->name},
                        .replaces = {*provider},
                        .channels = ChannelsAround(search, *provider)};
    if (is_older)
      search.Offer(
          {.actions = {search.ChangeConda(provider->root, update)}, .basis = Basis::kGuess});
  } else if (!DiagnoseWheel(search, need) && !conda.empty() && !search.conda_prefix().empty()) {
    OfferFromConda(search, conda);
  }
}

}  // namespace dlmend
