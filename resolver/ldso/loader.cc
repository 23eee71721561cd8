// glibc's _dl_map_object and _dl_map_object_deps, without the mapping.
//
// A name is first matched against what is loaded: paths, SONAMEs and names asked for earlier. Only
// then is it searched for, in this order:
//
//   1. the RPATH of the object that needs it, of the object that loaded that one, and so on up to
//      the program; all skipped if the object that needs it has a RUNPATH
//   2. LD_LIBRARY_PATH
//   3. that object's own RUNPATH, which nobody inherits
//   4. /etc/ld.so.cache
//   5. the default directories
//
// A file that is unreadable or for another architecture is passed over. Any other bad file ends the
// search, even if a good copy follows.
#include "resolver/ldso/loader.h"

#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/ldso/hwcaps.h"

namespace dlmend {

std::string_view RuleName(Rule rule) {
  // clang-format off
  switch (rule) {
    case Rule::kPath: return "path";
    case Rule::kLoaded: return "loaded";
    case Rule::kRpath: return "RPATH";
    case Rule::kLibraryPath: return "LD_LIBRARY_PATH";
    case Rule::kRunpath: return "RUNPATH";
    case Rule::kCache: return "ld.so.cache";
    case Rule::kDefault: return "default path";
    case Rule::kChosen: break;
  }
  // clang-format on
  return "dlmend";
}

Loader::Loader(const Process& process, FileSystem& fs, LibraryFiles& files)
    : process_(process),
      fs_(fs),
      files_(files),
      hwcaps_(HwcapsSubdirectories(process.glibc_minor, process.has_glibc_hwcaps)) {
  for (const LoadedObject& object : process.objects) {
    loaded_by_name_.try_emplace(object.path, &object);
    if (!object.soname.empty()) loaded_by_name_.try_emplace(object.soname, &object);
    loaded_by_file_name_.try_emplace(std::string(Basename(object.path)), &object);
  }
  for (const std::string& name : process.needed) {
    if (const LoadedObject* object = LoadedFileNamed(name))
      loaded_by_name_.try_emplace(name, object);
  }
}

const LoadedObject* Loader::LoadedAs(std::string_view soname_or_path) const {
  const auto found = loaded_by_name_.find(ForAbseil(soname_or_path));
  return found != loaded_by_name_.end() ? found->second : nullptr;
}

const LoadedObject* Loader::LoadedFileNamed(std::string_view name) const {
  const auto found = loaded_by_file_name_.find(ForAbseil(name));
  return found != loaded_by_file_name_.end() ? found->second : nullptr;
}

const LibraryFile* Loader::FileOf(const LoadedObject& object) {
  const LibraryFile& file = files_.Open(object.path);
  return file.elf != nullptr && file.elf->soname() == object.soname ? &file : nullptr;
}

const LdCache& Loader::Cache() {
  if (!cache_) {
    cache_bytes_.Open(process_.cache_file).IgnoreError();
    cache_.emplace(cache_bytes_.bytes(), hwcaps_);
  }
  return *cache_;
}

std::vector<Loader::SearchList> Loader::SearchLists(const Load& load, const Closure& closure,
                                                    int parent) const {
  std::vector<SearchList> lists;
  const ElfFile* user = parent == kNoMember ? nullptr : closure.members[parent].elf();
  const bool has_runpath = user != nullptr ? user->runpath().has_value() : load.caller_has_runpath;
  if (!has_runpath) {
    for (int i = parent; i != kNoMember; i = closure.members[i].parent) {
      const Strings& rpath = closure.members[i].rpath;
      if (!rpath.empty()) lists.push_back({&rpath, Rule::kRpath});
    }
    if (parent == kNoMember || load.rpath_is_inherited) {
      lists.push_back({&load.caller_directories, Rule::kRpath});
    }
    lists.push_back({&process_.program_rpath, Rule::kRpath});
  }
  lists.push_back(
      {load.library_path ? &*load.library_path : &process_.library_path, Rule::kLibraryPath});
  if (has_runpath) {
    lists.push_back(
        {parent == kNoMember ? &load.caller_directories : &closure.members[parent].runpath,
         Rule::kRunpath});
  }
  lists.push_back({nullptr, Rule::kCache});
  if (user == nullptr || !user->ignores_default_path()) {
    lists.push_back({&process_.default_directories, Rule::kDefault});
  }
  return lists;
}

void Loader::AddEntries(const std::string& directory, const std::string& name, Strings& paths) {
  auto [entry, is_new] = subdirectories_.try_emplace(directory);
  if (is_new) {
    for (const std::string& sub : hwcaps_) {
      if (fs_.HasEntry(directory, sub.substr(0, sub.find('/')))) {
        entry->second.push_back(Join(directory, sub));
      }
    }
    entry->second.push_back(directory);
  }
  for (const std::string& each : entry->second) {
    if (fs_.HasEntry(each, name)) paths.push_back(Join(each, name));
  }
}

// The lists that every object shares are searched once for each name.
const Strings& Loader::EntriesIn(const SearchList& list, const std::string& name,
                                 Strings& scratch) {
  Strings* paths = &scratch;
  scratch.clear();
  if (list.directories == nullptr || list.directories == &process_.library_path ||
      list.directories == &process_.default_directories) {
    auto [entry, is_new] = shared_entries_.try_emplace({list.rule, name});
    paths = &entry->second;
    if (!is_new) return *paths;
  }
  if (list.directories == nullptr) {
    for (const std::string_view path : Cache().Find(name)) paths->emplace_back(path);
  } else {
    for (const std::string& directory : *list.directories) AddEntries(directory, name, *paths);
  }
  return *paths;
}

std::vector<Loader::Hit> Loader::AllHits(const Load& load, const Closure& closure, int parent,
                                         const std::string& name) {
  std::vector<Hit> hits;
  Strings scratch;
  for (const SearchList& list : SearchLists(load, closure, parent)) {
    for (const std::string& path : EntriesIn(list, name, scratch))
      hits.push_back({path, list.rule});
  }
  return hits;
}

std::vector<Loader::Hit> Loader::SearchedDirectories(const Load& load, const Closure& closure,
                                                     int parent, const std::string& name) {
  std::vector<Hit> directories;
  Strings scratch;
  for (const SearchList& list : SearchLists(load, closure, parent)) {
    for (const std::string& path : EntriesIn(list, name, scratch)) {
      directories.push_back({std::string(Dirname(path)), list.rule});
    }
    if (list.directories == nullptr) continue;
    for (const std::string& each : *list.directories) directories.push_back({each, list.rule});
  }
  return directories;
}

Strings Loader::NamesOnPath(const Load& load, std::string_view prefix) {
  Strings names;
  for (const SearchList& list : SearchLists(load, {}, kNoMember)) {
    if (list.directories == nullptr) {
      for (const std::string_view name : Cache().NamesStartingWith(prefix)) AddOnce(names, name);
      continue;
    }
    for (const std::string& directory : *list.directories) {
      for (const std::string& name : fs_.List(directory, prefix)) AddOnce(names, name);
    }
  }
  return names;
}

void Loader::TakeLoaded(Member& member, const LoadedObject& object) {
  member.loaded = true;
  member.path = object.path;
  member.rule = Rule::kLoaded;
  member.file = FileOf(object);
  member.problem = absl::OkStatus();
}

void Loader::Take(Member& member, const std::string& path, Rule rule, bool as_program) {
  member.loaded = false;
  member.path = path;
  member.rule = rule;
  member.file = &files_.Open(path);
  member.problem = as_program ? member.file->status : member.file->AsLibrary();
  if (!member.problem.ok()) return;
  if (!as_program && NeedsLaterKernel(*member.file->elf, process_)) {
    member.problem = absl::FailedPreconditionError(
        Cat("asks for Linux ", member.file->elf->oldest_kernel(), " in its ABI note"));
    return;
  }
  // The kernel's "No such file or directory" is then about ld.so, and not about the program.
  if (const std::string ld_so(as_program ? member.file->elf->interpreter() : "");
      Basename(ld_so).starts_with("ld-linux") && absl::IsNotFound(files_.Open(ld_so).status)) {
    member.problem = absl::DataLossError(Cat("needs the loader ", ld_so, ", which does not exist"));
    return;
  }
  // glibc knows a file that it has loaded by its inode, under whatever name.
  for (const LoadedObject* object :
       {LoadedAs(path), LoadedAs(member.file->elf->soname()), LoadedFileNamed(Basename(path))}) {
    member.loaded |= object != nullptr && FileOf(*object) == member.file;
  }
}

Member Loader::Search(const Load& load, const Closure& closure, int parent,
                      const std::string& name) {
  Member member{.name = name, .problem = absl::NotFoundError("not found"), .parent = parent};
  const ElfFile* user = parent == kNoMember ? nullptr : closure.members[parent].elf();
  Strings scratch;
  for (const SearchList& list : SearchLists(load, closure, parent)) {
    for (const std::string& path : EntriesIn(list, name, scratch)) {
      const absl::Status& status = files_.Open(path).status;
      if (status.ok() && NeedsLaterKernel(*files_.Open(path).elf, process_)) continue;
      const bool barred =
          list.rule == Rule::kCache && user != nullptr && user->ignores_default_path() &&
          std::any_of(process_.default_directories.begin(), process_.default_directories.end(),
                      [&](const std::string& each) { return IsBelow(path, each); });
      if (!barred && (status.ok() || EndsSearch(status))) {
        Take(member, path, list.rule, /*as_program=*/false);
        return member;
      }
      if (list.rule == Rule::kCache || absl::IsAborted(status)) break;
    }
  }
  return member;
}

Member Loader::Locate(const Load& load, const Closure& closure, int parent,
                      const std::string& name) {
  Member member{.name = name, .parent = parent};
  const bool parent_is_loaded = parent != kNoMember && closure.members[parent].loaded;
  const LoadedObject* object = LoadedAs(name);
  if (object == nullptr && parent_is_loaded) object = LoadedFileNamed(Basename(name));
  if (object != nullptr) {
    TakeLoaded(member, *object);
  } else if (parent_is_loaded) {
    member.name.clear();  // it is loaded under a name that we cannot see, and needs nothing from us
  } else if (!IsBareName(name)) {
    const std::string origin =
        parent == kNoMember ? "" : fs_.Absolute(Dirname(closure.members[parent].path));
    Take(member, parent == kNoMember ? name : ExpandTokens(name, origin, process_), Rule::kPath,
         load.is_program && parent == kNoMember);
  } else {
    // glibc may have noted a directory as missing that has since appeared, so its word counts.
    member.problem = absl::NotFoundError("not found");
    if (name == load.known_missing) return member;
    member = Search(load, closure, parent, name);
    // glibc also remembers the names that were given to dlopen, and does not show them. A loaded
    // file of this name was most likely opened by it.
    object = member.path.empty() ? LoadedFileNamed(name) : nullptr;
    if (object != nullptr) TakeLoaded(member, *object);
  }
  return member;
}

// One breadth-first pass over a load.
class Loader::Walk {
 public:
  Walk(Loader& loader, const Load& load, const Chooser& choose)
      : loader_(loader), load_(load), choose_(choose) {}

  Closure Run() && {
    for (const std::string& name : load_.names) {
      Add(load_.is_program && !closure_.members.empty() ? 0 : kNoMember, name);
    }
    Drain();
    for (const std::string& path : load_.extra_scope) Add(kNoMember, path);
    Drain();
    return std::move(closure_);
  }

 private:
  void Drain() {
    for (; next_ < closure_.members.size() && !closure_.too_large; ++next_) {
      const ElfFile* elf = closure_.members[next_].elf();
      if (elf == nullptr) continue;
      for (const std::string_view name : elf->needed()) {
        const int index = Add(static_cast<int>(next_), std::string(name));
        if (index != kNoMember) closure_.members[next_].needs.push_back(index);
      }
    }
  }

  int Add(int parent, const std::string& name) {
    if (const int known = closure_.Find(name); known != kNoMember) return known;
    closure_.too_large = closure_.members.size() >= kMaxMembers;
    if (closure_.too_large) return kNoMember;
    Member member = loader_.Locate(load_, closure_, parent, name);
    if (member.name.empty()) return kNoMember;
    if (const auto path = choose_ ? choose_(closure_, member) : std::nullopt) {
      loader_.Take(member, *path, Rule::kChosen, /*as_program=*/false);
    }

    int index = static_cast<int>(closure_.members.size());
    if (member.elf() != nullptr) index = by_file_.try_emplace(member.file, index).first->second;
    closure_.by_name[name] = index;
    if (index != static_cast<int>(closure_.members.size())) {
      if (IsBareName(name)) AddOnce(closure_.members[index].other_paths, member.path);
      return index;
    }
    if (const ElfFile* elf = member.elf()) {
      if (!elf->soname().empty()) closure_.by_name.try_emplace(std::string(elf->soname()), index);
      if (member.is_new()) ExpandSearchPaths(member, *elf);
    }
    closure_.members.push_back(std::move(member));
    return index;
  }

  void ExpandSearchPaths(Member& member, const ElfFile& elf) {
    if (elf.rpath().empty() && !elf.runpath()) return;
    // A program's $ORIGIN is where it really is; a library's is where it was found.
    const bool is_program = load_.is_program && closure_.members.empty();
    std::string origin(
        Dirname(is_program ? loader_.fs_.Real(member.path) : loader_.fs_.Absolute(member.path)));
    if (is_program && loader_.process_.is_secure &&
        !std::ranges::contains(loader_.process_.default_directories, origin))
      origin.clear();
    member.rpath = ExpandSearchPath(elf.rpath(), origin, loader_.process_);
    member.runpath = ExpandSearchPath(elf.runpath().value_or(""), origin, loader_.process_);
  }

  Loader& loader_;
  const Load& load_;
  const Chooser& choose_;
  Closure closure_;
  absl::flat_hash_map<const LibraryFile*, int> by_file_;
  size_t next_ = 0;
};

Closure Loader::Predict(const Load& load, const Chooser& choose) {
  return Walk(*this, load, choose).Run();
}

}  // namespace dlmend
