// The right SONAME and symbols do not prove the right ABI. PETSc is real or complex, and METIS has
// 32-bit or 64-bit indices, under one name. With the wrong one a job loads, runs, and prints wrong
// numbers. So a copy that fits is taken only on one of four grounds: the user named it, it is the
// requester's own, it lies in a vendor's install, or it lies elsewhere and nothing speaks against
// it.
#include "resolver/plan/evidence.h"

#include <algorithm>

#include "resolver/places/build_words.h"
#include "resolver/places/sources.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// Whether `member` is in the load only by way of the member at `index`, or is that one.
bool CameWith(const Closure& closure, const Member& member, int index) {
  for (const Member* each = &member;; each = &closure.members[each->parent]) {
    if (each == &closure.members[index]) return true;
    if (each->parent == kNoMember) return false;
  }
}

// The user has named a pattern, and not this match of it.
bool IsOneOfMany(const Candidate& copy) {
  return copy.install->origin.kind == Origin::kUserMap && IsPattern(copy.install->origin.name);
}

// The case against one choice.
class Inquiry {
 public:
  Inquiry(Context& context, Candidates& candidates, const Attempt& attempt, const Choice& choice)
      : context_(context),
        fs_(context.machine.fs),
        candidates_(candidates),
        attempt_(attempt),
        choice_(choice),
        name_(choice.natural.name),
        index_(attempt.closure.Find(name_)) {}

  // `settled` are the files that may be taken as a sign of which build is wanted.
  Doubt Run(const Strings& settled) {
    Doubt doubt{&attempt_.closure.members[index_]};
    const Candidate& copy = choice_.candidate;
    const Ground ground = GroundOf(copy);
    const Origin& origin = copy.install->origin;
    const bool is_one_of_many = IsOneOfMany(copy);
    if (ground == Ground::kNamed && !is_one_of_many) return doubt;
    doubt.objection = ground == Ground::kElsewhere ? Against(copy) : SurelyUndefined(copy);
    if (doubt.objection || HasOneAbi() || origin.kind == Origin::kFixRule) return doubt;
    if (ground != Ground::kNamed) doubt.objection = BuildUnderTest(ground);
    if (!doubt.objection && ground >= Ground::kVendors) doubt.objection = WheelsOwnCopy();
    if (doubt.objection || (ground != Ground::kElsewhere && !is_one_of_many)) return doubt;

    doubt.rivals = RivalsOf(context_, attempt_, choice_, Contenders(ground), settled);
    if (!doubt.rivals.empty()) {
      doubt.objection = {Objection::kRival};
    } else if (is_one_of_many && std::ranges::contains(fs_.cut_short(), Clean(origin.name))) {
      doubt.objection = {Objection::kRivalsUnseen, origin.name};
    }
    return doubt;
  }

 private:
  enum class Ground { kNamed, kOwn, kVendors, kElsewhere };

  const std::string& Requirer() const {
    const int parent = choice_.natural.parent;
    return parent != kNoMember ? attempt_.closure.members[parent].path
                               : context_.request.requester.caller;
  }

  Ground GroundOf(const Candidate& copy) {
    const Install& install = *copy.install;
    Catalog& catalog = context_.catalog;
    if (install.trust == Trust::kNamed) return Ground::kNamed;
    const auto is_the_systems = [&](const std::string& path) {
      const std::string real = fs_.Real(path);
      return catalog.IsSystemDirectory(Dirname(real)) ||
             (IsBelow(real, "/usr") && !IsBelow(real, "/usr/local") && SiteOf(real).empty());
    };
    if (install.trust == Trust::kOwn ||
        (IsAbsolute(Requirer()) && catalog.Holds(install, Requirer())) ||
        (catalog.IsSystemDirectory(Dirname(copy.path)) && is_the_systems(Requirer()))) {
      return Ground::kOwn;
    }
    return IsTheVendorsOwn(install.family) ? Ground::kVendors : Ground::kElsewhere;
  }

  // Vendors also bundle their builds of others' libraries. So a name that the family does not claim
  // is its own only in a load that uses the family.
  bool IsTheVendorsOwn(const Family* family) const {
    const auto is_claimed = [&](const Member& each) { return family->Claims(Basename(each.name)); };
    return family != nullptr && (std::ranges::any_of(attempt_.closure.members, is_claimed) ||
                                 family->Claims(Basename(Requirer())));
  }

  // A vendor keeps one ABI for a SONAME, wherever the file lies. Each site builds its own MPI.
  bool HasOneAbi() const {
    const Map& map = context_.machine.map;
    const auto is_a_vendors = [&](const Family* family) {
      return std::ranges::any_of(std::span(family->libraries).first(family->built_in_claims),
                                 [&](const std::string& claim) { return Matches(claim, name_); });
    };
    return std::ranges::contains(map.rules.backward_compatible, name_) ||
           (std::ranges::any_of(context_.catalog.Claimants(name_), is_a_vendors) &&
            MpisOf(map, name_, choice_.candidate.file->elf.get()).empty());
  }

  Objection Against(const Candidate& copy) {
    if (Objection out_of_reach = OutOfReach(copy)) return out_of_reach;
    if (Objection undefined = UndefinedFunction()) return undefined;
    const bool is_settled = HasOneAbi() || copy.install->origin.kind == Origin::kFixRule;
    return is_settled ? Objection() : OtherBuildMeant(copy);
  }

  // Such a tree may be for another processor.
  Objection OutOfReach(const Candidate& copy) {
    const bool is_in_reach =
        copy.install->origin.kind != Origin::kIndex ||
        context_.machine.index.IsInReach(Cat(Dirname(copy.path)), context_.process.variables);
    return {is_in_reach ? Objection::kNone : Objection::kOutOfModulePath};
  }

  // The job would die at the first call, with its output half written.
  Objection UndefinedFunction() const {
    const Closure& closure = attempt_.closure;
    if (!context_.request.binding.lazy) return {};
    for (const Mismatch& mismatch : attempt_.mismatches) {
      const Member& user = closure.members[mismatch.user];
      if (CameWith(closure, user, index_) ||
          (mismatch.provider == kNoMember && std::ranges::contains(user.needs, index_))) {
        return {Objection::kLeavesUndefined, mismatch.What(), user.path};
      }
    }
    return {};
  }

  // Vendors' and applications' libraries often leave functions to their host. A program does not,
  // nor need anyone settle for a back end that does.
  Objection SurelyUndefined(const Candidate& copy) const {
    const Objection undefined = UndefinedFunction();
    const bool is_the_programs =
        context_.load.is_program && undefined.other == context_.root().path;
    const Install& install = *copy.install;
    return is_the_programs || (install.origin.kind == Origin::kBackEnd && install.family == nullptr)
               ? undefined
               : Objection();
  }

  bool IsNamedAfterIt(std::string_view path) const {
    return std::ranges::any_of(WordsOf(path, {}),
                               [&](const std::string& word) { return IsNamedAfter(word, name_); });
  }

  // What sets a directory apart from another. The first folder of all only says where a disk is,
  // and so do those above the top of the other's tree: /mnt/old/apps/x is /apps/x.
  BuildWords WordsApart(std::string_view directory, std::string_view other) const {
    const size_t shared = SharedFolders(directory, other);
    directory.remove_prefix(shared);
    const std::string_view top = Before(other.substr(shared), "/");
    const size_t same_top = Cat("/", directory).find(Cat("/", top, "/"));
    if (same_top != std::string::npos && !IsNamedAfterIt(top) &&
        !IsNamedAfterIt(directory.substr(0, same_top))) {
      directory.remove_prefix(same_top);
    }
    if (shared <= 1 && !IsNamedAfterIt(Before(directory, "/"))) directory = After(directory, "/");
    return WordsOf(directory, context_.machine.map.rules.toolchains);
  }

  // A directory on the search path that is gone or empty still says which build was meant.
  Objection OtherBuildMeant(const Candidate& copy) {
    const auto is_library = [](const std::string& name) { return name.contains(".so"); };
    const auto against = [&](const Strings& directories, const std::string& file) -> Objection {
      for (const std::string& each : directories) {
        const std::string meant = Clean(each);
        if (IsAbsolute(meant) && IsNamedAfterIt(FromLastSharedFolder(meant, file)) &&
            WordsApart(meant, copy.path) != WordsApart(Dirname(copy.path), meant) &&
            std::ranges::none_of(fs_.List(meant), is_library)) {
          return {Objection::kOtherBuildMeant, meant, file};
        }
      }
      return {};
    };
    for (const Member& member : attempt_.closure.members) {
      if (CameWith(attempt_.closure, member, index_)) continue;
      for (const Strings* directories : {&member.rpath, &member.runpath}) {
        if (Objection gone = against(*directories, fs_.Absolute(member.path))) return gone;
      }
    }
    if (Objection gone = against(context_.process.library_path, kLibraryPathVariable)) return gone;
    return against(context_.load.caller_directories, context_.request.requester.caller);
  }

  // Whoever has just dropped a function from a library must see its test fail.
  Objection BuildUnderTest(Ground ground) {
    const Member& first = choice_.natural;
    const auto ban = attempt_.constraints.banned.find({name_, first.file});
    if (first.elf() == nullptr || ban == attempt_.constraints.banned.end() ||
        ban->second.kind != Objection::kLacksSymbol) {
      return {};
    }
    const std::string& user = ban->second.other;
    const std::string home = fs_.Real(Dirname(first.path));
    const auto is_home = [&](const std::string& directory) { return fs_.Real(directory) == home; };
    Strings its_own = TreeOf(context_.catalog, fs_.Real(user));
    for (const Member& member : attempt_.closure.members) {
      if (member.path == user)
        its_own.append_range(member.runpath.empty() ? member.rpath : member.runpath);
    }
    if ((ground != Ground::kElsewhere && user != context_.root().path) ||
        is_home(Cat(Dirname(choice_.candidate.path))) ||
        context_.catalog.IsGeneralDirectory(home) || std::ranges::none_of(its_own, is_home)) {
      return {};
    }
    return {Objection::kBuildUnderTest, fs_.Tidy(first.path)};
  }

  // glibc would hand ours to the import that comes for the wheel's.
  Objection WheelsOwnCopy() {
    for (const auto& [wheel, path] : context_.Wheels().VersionsOf(name_)) {
      const LibraryFile& file = context_.machine.files.Open(path);
      if (file.AsLibrary().ok() && (file.elf->soname() == name_ || Basename(path) == name_) &&
          &file != choice_.natural.file &&
          file.elf->bytes() != choice_.candidate.file->elf->bytes()) {
        return {Objection::kWheelHasItsOwn, path};
      }
    }
    return {};
  }

  // The other copies that stand on the same ground, or have been passed over for a doubt.
  std::vector<Candidate> Contenders(Ground ground) {
    const Candidate& chosen = choice_.candidate;
    std::vector<Candidate> all = candidates_.All({attempt_.closure, choice_.natural});
    // The order of places gives only an index's best few.
    static const Install kIndexed{nullptr, {Origin::kIndex}};
    for (std::string& path : context_.machine.index.AllWith(name_, Cat(Dirname(chosen.path)))) {
      all.push_back({std::move(path), &kIndexed});
    }
    std::erase_if(all, [&](const Candidate& other) {
      // One that we would not load may still be the one that was meant.
      if (other.objection && other.objection.kind != Objection::kWorldWritable) return true;
      // glibc's own has failed, and says nothing more unless it is a build of that very package.
      if (other.file == choice_.natural.file && other.file != nullptr)
        return !IsNamedAfterIt(FromLastSharedFolder(Dirname(other.path), chosen.path));
      if (ground == Ground::kNamed) return other.install->origin != chosen.install->origin;
      // Two releases of one vendor's.
      const Family* family = chosen.install->family;
      if (family != nullptr && !family->libraries.empty() && other.install->family == family)
        return true;
      return (GroundOf(other) != ground && !IsOneOfMany(other)) || OutOfReach(other) ||
             OtherBuildMeant(other);
    });
    return all;
  }

  Context& context_;
  FileSystem& fs_;
  Candidates& candidates_;
  const Attempt& attempt_;
  const Choice& choice_;
  const std::string& name_;
  const int index_;
};

}  // namespace

// One choice may tell which build of another is wanted, but two must not vouch for each other. So
// each counts as a sign only once it stands itself.
std::optional<Doubt> FindDoubt(Context& context, Candidates& candidates, const Attempt& attempt) {
  const Closure& closure = attempt.closure;
  std::vector<const Choice*> open;
  for (const Choice& choice : attempt.choices) {
    if (choice.at_fault) open.push_back(&choice);
  }
  while (!open.empty()) {
    Strings settled = {context.process.program};
    for (const LoadedObject& object : context.process.objects) settled.push_back(object.path);
    std::vector<bool> is_open(closure.members.size());
    for (const Choice* choice : open) is_open[closure.Find(choice->natural.name)] = true;
    for (size_t i = 0; const Member& member : closure.members) {
      is_open[i] = is_open[i] || (member.parent != kNoMember && is_open[member.parent]);
      if (!is_open[i++]) settled.push_back(member.path);
    }
    std::optional<Doubt> first;
    const size_t passed = std::erase_if(open, [&](const Choice* choice) {
      Doubt doubt = Inquiry(context, candidates, attempt, *choice).Run(settled);
      if (!doubt.objection) return true;
      if (!first) first = std::move(doubt);
      return false;
    });
    if (passed == 0) return first;
  }
  return std::nullopt;
}

}  // namespace dlmend
