#include "resolver/ldso/binding.h"

#include <algorithm>
#include <optional>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr int kFirstGlibcWithoutVersionAssertion = 41;

bool HasVersion(const ElfFile& file, std::string_view version, bool needs_table = true) {
  const auto& versions = file.versions();
  // glibc lets a file that defines no versions pass. If it has no version table at all, though,
  // the lookup that follows used to trip an assertion and end the process.
  if (versions.empty()) return file.has_symbol_versions() || !needs_table;
  return std::ranges::find(versions, version) != versions.end();
}

// The program and the global objects. Each is opened only when a lookup gets as far as it.
class GlobalScope {
 public:
  GlobalScope(Loader& loader, LibraryFiles& files) : loader_(loader) {
    const std::string& program = loader.process().program;
    if (program.empty()) return;
    const ElfFile* elf = files.Open(program).elf.get();
    if (elf != nullptr) opened_.push_back(elf);
    has_gaps_ = elf == nullptr;
  }

  bool Defines(const Import& import) {
    for (size_t i = 0; i < opened_.size() || OpenNext(); ++i) {
      if (opened_[i]->Defines(import)) return true;
    }
    return false;
  }

  // Whether part of the scope could not be read, so that only glibc knows what it defines.
  bool has_gaps() const { return has_gaps_; }

 private:
  bool OpenNext() {
    const auto& objects = loader_.process().objects;
    while (next_ < objects.size()) {
      const LoadedObject& object = objects[next_++];
      if (!object.global || IsBareName(object.path)) continue;  // the vDSO has no file
      if (const LibraryFile* file = loader_.FileOf(object)) {
        opened_.push_back(file->elf.get());
        return true;
      }
      has_gaps_ = true;
    }
    return false;
  }

  Loader& loader_;
  std::vector<const ElfFile*> opened_;
  size_t next_ = 0;
  bool has_gaps_ = false;
};

void CheckVersions(const Closure& closure, int user, int glibc_minor,
                   std::vector<Mismatch>& mismatches) {
  const bool needs_table = glibc_minor < kFirstGlibcWithoutVersionAssertion;
  for (const VersionNeed& need : closure.members[user].elf()->version_needs()) {
    const int provider = closure.Find(need.library);
    const ElfFile* elf = provider == kNoMember ? nullptr : closure.members[provider].elf();
    if (elf != nullptr && !need.weak && !HasVersion(*elf, need.version, needs_table)) {
      mismatches.push_back({user, provider, need.version});
    }
  }
}

// Which file wins does not matter here, so we look first where the last symbol was, and then among
// the user's own dependencies.
bool ClosureDefines(const Closure& closure, int user, const Import& import, const ElfFile*& last) {
  if (last != nullptr && last->Defines(import)) return true;
  const auto defines = [&](const Member& member) {
    const ElfFile* elf = member.elf();
    if (elf == nullptr || &member == &closure.members[user] || !elf->Defines(import)) return false;
    last = elf;
    return true;
  };
  const auto& needs = closure.members[user].needs;
  return std::any_of(needs.begin(), needs.end(),
                     [&](int need) { return defines(closure.members[need]); }) ||
         std::any_of(closure.members.begin(), closure.members.end(), defines);
}

}  // namespace

bool Mismatch::IsCuredBy(const ElfFile& file) const {
  return symbol != nullptr ? file.Defines(*symbol) : HasVersion(file, version);
}

MissingSymbol Mismatch::Missing() const {
  return {symbol != nullptr ? Cat(symbol->name) : "", Cat(version)};
}

std::string Mismatch::What() const {
  if (symbol == nullptr) return Cat("version ", version);
  return Cat(symbol->name, version.empty() ? "" : "@", version);
}

bool AnyFatal(const std::vector<Mismatch>& mismatches) {
  return std::any_of(mismatches.begin(), mismatches.end(),
                     [](const Mismatch& m) { return m.fatal; });
}

std::vector<Mismatch> FindMismatches(const Closure& closure, const BindingRules& rules,
                                     Loader& loader, LibraryFiles& files) {
  std::vector<Mismatch> mismatches;
  const int count = static_cast<int>(closure.members.size());
  for (int user = 0; user < count; ++user) {
    if (closure.members[user].is_new())
      CheckVersions(closure, user, loader.process().glibc_minor, mismatches);
  }
  // glibc gets no further than this, and symbols that an absent file would define prove nothing.
  if (!mismatches.empty() || closure.FirstProblem() != kNoMember) return mismatches;

  GlobalScope global(loader, files);
  const bool closure_has_gaps = std::any_of(closure.members.begin(), closure.members.end(),
                                            [](const Member& member) { return !member.elf(); });
  for (int user = 0; user < count; ++user) {
    if (!closure.members[user].is_new()) continue;
    const ElfFile& elf = *closure.members[user].elf();
    const ElfFile* last = nullptr;
    for (const Import& import : elf.Imports()) {
      if (ClosureDefines(closure, user, import, last) || global.Defines(import) ||
          MatchesAny(rules.host_symbols, import.name)) {
        continue;
      }
      const ElfFile::Binding binding = elf.BindingOf(import);
      if (binding == ElfFile::Binding::kNever) continue;
      const int provider = import.library.empty() ? kNoMember : closure.Find(import.library);
      const bool certain = provider != kNoMember ? closure.members[provider].elf() != nullptr
                                                 : !global.has_gaps() && !closure_has_gaps;
      const bool deferred = rules.lazy && binding == ElfFile::Binding::kAtFirstCall;
      mismatches.push_back({user, provider, import.version, &import, certain && !deferred});
    }
  }
  return mismatches;
}

}  // namespace dlmend
