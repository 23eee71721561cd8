// Two copies fit. Are they one library, and if not, does anything say which is meant?
//
// Names decide nearly all of it (places/build_words.h), so that a tree of thousands of prefixes
// costs no call to the file system for each. A file is opened only once its name has made it a
// rival.
#include "resolver/plan/rivals.h"

#include <algorithm>

#include "resolver/places/build_words.h"
#include "resolver/places/toolchain.h"

namespace dlmend {
namespace {

constexpr size_t kMostRivals = 64;

BuildWords Without(BuildWords words, const BuildWords& others) {
  std::erase_if(words, [&](const std::string& word) { return others.contains(word); });
  return words;
}

// Spack's are in base 32, and 7 or 32 long. A digit inside a word shows a shorter one.
bool AreTwoHashes(const BuildWords& ours, const BuildWords& theirs) {
  if (ours.size() != 1 || theirs.size() != 1) return false;
  const auto has_inner_digit = [](const std::string& word) {
    return word.find_first_of("0123456789") < word.find_last_not_of("0123456789");
  };
  const auto may_be_one = [&](const std::string& word) {
    return !word.starts_with("32") && !word.starts_with("64") &&
           (word.size() == 7 || word.size() == 32 || has_inner_digit(word));
  };
  return may_be_one(*ours.begin()) && may_be_one(*theirs.begin()) &&
         (has_inner_digit(*ours.begin()) || has_inner_digit(*theirs.begin()));
}

class Contest {
 public:
  Contest(Context& context, const Attempt& attempt, const Choice& choice, const Strings& settled)
      : context_(context),
        machine_(context.machine),
        attempt_(attempt),
        choice_(choice),
        name_(choice.natural.name) {
    for (const std::string& file : settled) {
      if (IsAbsolute(file) && !context.catalog.IsSystemDirectory(Dirname(file)))
        AddOnce(used_directories_, Dirname(file));
    }
    for (const std::string& directory : used_directories_) {
      used_modules_.append_range(machine_.index.ModuleOf(directory).names);
      toolchain_.Add(directory);
    }
    for (const std::string& module : used_modules_) toolchain_.Add(module);
    // Any module tells the compiler. Only one that the load has a library of tells the variant.
    for (const std::string& module : Split(context.process.variables.Get("LOADEDMODULES"), ':'))
      toolchain_.Add(module);
  }

  bool IsRival(Candidate& other) {
    if (other.path == choice_.candidate.path) return false;
    Build ours = BuildOf(choice_.candidate, other.path);
    Build theirs = BuildOf(other, choice_.candidate.path);
    // A record is better evidence than the name of an environment.
    if (const Package* our_package = PackageOf(choice_.candidate)) {
      if (const Package* their_package = PackageOf(other)) {
        ours.words = WordsOfPackage(*our_package);
        theirs.words = WordsOfPackage(*their_package);
      }
    }
    if (ours.words == theirs.words || Beats(ours, theirs)) return false;
    other.file = &machine_.files.Open(other.path);
    return other.file->AsLibrary().ok() && Fits(*other.file->elf) &&
           other.file->elf->bytes() != choice_.candidate.file->elf->bytes();
  }

 private:
  struct Build {
    const Candidate& copy;
    std::string directory;
    ModuleLoad module;
    BuildWords words;  // that may tell it from the other
    BuildWords names;  // that may be its package's
  };

  BuildWords Words(std::string_view text) const {
    return WordsOf(text, machine_.map.rules.toolchains);
  }

  Build BuildOf(const Candidate& copy, std::string_view other) {
    Build build{copy, Cat(Dirname(copy.path))};
    build.module = machine_.index.ModuleOf(build.directory);
    const std::string_view path = build.directory;
    const size_t shared = std::min(SharedFolders(copy.path, other), path.size());
    build.words = Words(path.substr(shared));
    build.names = Words(FromLastSharedFolder(path, other));
    if (build.module.names.empty()) return build;
    build.names = Words(build.module.names.back());
    if (!machine_.index.ModuleOf(Cat(Dirname(other))).names.empty())
      build.words.merge(Words(absl::StrJoin(build.module.names, "/")));
    return build;
  }

  const Package* PackageOf(const Candidate& copy) {
    PackageRecords* records = context_.CondaPackages(Cat(Dirname(Dirname(copy.path))));
    return records != nullptr ? records->OwnerOf(copy.path) : nullptr;
  }

  BuildWords WordsOfPackage(const Package& package) const {
    Strings parts = Split(package.build, '_');
    if (WithoutDigits(parts.back()).empty()) parts.pop_back();  // the build number
    return Words(Cat(package.name, "-", absl::StrJoin(parts, "-")));
  }

  bool IsInUse(const Build& build) {
    // A variable that names it was set by a module, or in the same spirit.
    return build.module.IsLoaded(context_.process.variables) ||
           build.copy.install->origin.kind == Origin::kVariable ||
           std::ranges::contains(used_directories_, build.directory);
  }

  // Whether all that sets it apart is in use: SLEPc/3.20-complex speaks for PETSc/3.20-complex.
  bool MatchesWhatIsInUse(const Build& build, const BuildWords& apart) {
    BuildWords used = Words(absl::StrJoin(used_modules_, "/"));
    for (const std::string& each : used_directories_) {
      // Only a prefix's name counts. The program's own folder may be called anything.
      if (Basename(each) == "lib" || Basename(each) == "lib64")
        used.merge(Words(std::string_view(each).substr(SharedFolders(each, build.copy.path))));
    }
    return !apart.empty() && std::ranges::includes(used, apart);
  }

  bool ConflictsWithToolchain(const Build& build) const {
    Toolchain own;
    own.Add(build.directory);
    for (const std::string& name : build.module.names) own.Add(name);
    return std::ranges::any_of(own.parts(),
                               [&](const auto& part) { return toolchain_.ConflictsWith(part); });
  }

  // Nobody knows whose the files in /usr/local/lib are, so they are not taken for bundled ones.
  std::optional<bool> IsNamedAfterIt(const Build& build) {
    const auto names_it = [&](const std::string& word) { return IsNamedAfter(word, name_); };
    if (std::ranges::any_of(build.names, names_it)) return true;
    if (const Package* package = PackageOf(build.copy))
      return std::ranges::any_of(Words(package->name), names_it);
    // Nor is ParMETIS a stranger to libmetis.
    const auto has_its_name = [&](const std::string& word) {
      const std::string bare = Lower(After(Before(name_, ".so"), "lib"));
      return bare.size() > 3 && word.contains(bare);
    };
    if (context_.catalog.IsGeneralDirectory(build.directory) ||
        std::ranges::any_of(build.names, has_its_name)) {
      return std::nullopt;
    }
    return false;
  }

  bool Beats(const Build& ours, const Build& theirs) {
    if (const bool used = IsInUse(ours); used != IsInUse(theirs)) return used;
    const BuildWords only_ours = Without(ours.words, theirs.words);
    const BuildWords only_theirs = Without(theirs.words, ours.words);
    if (const bool matches = MatchesWhatIsInUse(ours, only_ours);
        matches != MatchesWhatIsInUse(theirs, only_theirs)) {
      return matches;
    }
    // A hash covers the compiler too. Any other word has nothing to do with it.
    if (AreTwoHashes(only_ours, only_theirs) && !ConflictsWithToolchain(ours) &&
        ConflictsWithToolchain(theirs)) {
      return true;
    }
    return IsNamedAfterIt(ours) == true && IsNamedAfterIt(theirs) == false;
  }

  // By symbols alone. If it lacks a library of its own, it may still be the build that was meant.
  bool Fits(const ElfFile& other) const {
    const ElfFile& chosen = *choice_.candidate.file->elf;
    const int index = attempt_.closure.Find(name_);
    return std::ranges::all_of(attempt_.closure.members, [&](const Member& user) {
      if (!user.is_new() || !std::ranges::contains(user.needs, index)) return true;
      return std::ranges::all_of(user.elf()->Imports(), [&](const Import& import) {
        return other.Defines(import) || !chosen.Defines(import) || IsAlsoDefined(import, index);
      });
    });
  }

  bool IsAlsoDefined(const Import& import, int index) const {
    const auto& members = attempt_.closure.members;
    return std::ranges::any_of(members, [&](const Member& each) {
      return &each != &members[index] && each.elf() != nullptr && each.elf()->Defines(import);
    });
  }

  Context& context_;
  Machine& machine_;
  const Attempt& attempt_;
  const Choice& choice_;
  const std::string& name_;
  Strings used_directories_;
  Strings used_modules_;
  Toolchain toolchain_;
};

}  // namespace

std::vector<Candidate> RivalsOf(Context& context, const Attempt& attempt, const Choice& choice,
                                std::vector<Candidate> contenders, const Strings& settled) {
  Contest contest(context, attempt, choice, settled);
  std::vector<Candidate> rivals;
  for (Candidate& other : contenders) {
    if (rivals.size() < kMostRivals && contest.IsRival(other)) rivals.push_back(std::move(other));
  }
  return rivals;
}

}  // namespace dlmend
