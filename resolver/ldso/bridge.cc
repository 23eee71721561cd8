// Turns a plan into an ELF object with no code.
//
// Opening a plan's files one by one would run constructors of a plan that may yet fail, and cannot
// load cycles or underlinked libraries. But ld.so maps all of an object's DT_NEEDED before it looks
// at theirs, and matches names against what is mapped before it searches. An object that lists the
// whole closure by path therefore settles every name in it, in one load.
//
// That works through SONAMEs. A file whose SONAME is not the name asked for must be listed by that
// name instead, and found through the bridge's DT_RPATH (a RUNPATH would lose to LD_LIBRARY_PATH).
#include "resolver/ldso/bridge.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr uint64_t kLargestPage = 65536;

struct Layout {
  Elf64_Ehdr header;
  Elf64_Phdr load;
  Elf64_Phdr dynamic;
  Elf64_Phdr stack;       // without it, glibc makes every stack executable
  Elf64_Phdr properties;  // without them, it is refused where shadow stacks are on
  uint32_t note[8];
  Elf64_Sym null_symbol;
  uint32_t hash[4];
  // The dynamic entries and the strings follow.
};

constexpr uint64_t kNoteAt = offsetof(Layout, note);
constexpr uint32_t kGnu = 0x554e47;  // "GNU"
constexpr uint32_t kFeatureProperty =
    kHostMachine == EM_X86_64 ? GNU_PROPERTY_X86_FEATURE_1_AND : GNU_PROPERTY_AARCH64_FEATURE_1_AND;
// IBT and SHSTK; or BTI, PAC and GCS.
constexpr uint32_t kFeatures = kHostMachine == EM_X86_64 ? 3 : 7;

void AddToRpath(Strings& rpath, const std::string& directory) {
  if (IsAbsolute(directory) && directory.find_first_of(":$") == std::string::npos) {
    AddOnce(rpath, directory);
  }
}

// glibc remembers a directory that was missing when it first looked, by its spelling.
std::string Respell(std::string_view directory) { return Join(directory, "."); }

// The bridge becomes every member's loader, so it must hand down the RPATHs that their real loaders
// would have. The shim gives each its own where it sees the call to dlopen; this is for the rest.
Strings InheritedRpaths(const Closure& closure) {
  Strings rpath;
  for (const Member& member : closure.members) {
    if (!member.is_new() || member.parent == kNoMember) continue;
    for (const std::string& each : closure.members[member.parent].rpath) AddToRpath(rpath, each);
  }
  return rpath;
}

struct Listing {
  Strings names;
  Strings directories;  // of the files that are listed by name
};

Listing List(std::span<const Member> members, Loader& loader, FileSystem& fs) {
  Listing listing;
  Strings by_name;
  const auto add_by_name = [&](const std::string& path) {
    listing.names.emplace_back(Basename(path));
    by_name.push_back(fs.Absolute(path));
  };
  for (const Member& member : members) {
    const std::string_view soname = member.elf() != nullptr ? member.elf()->soname() : "";
    if (member.rule == Rule::kLoaded && loader.LoadedAs(member.name) != nullptr) {
      // Another thread may unload it, and then only its path leads to the same file.
      const bool by_path =
          soname == member.name && IsAbsolute(member.path) && !member.path.contains("$");
      listing.names.push_back(by_path ? member.path : member.name);
    } else if (member.name == Basename(member.path) && member.name != soname) {
      add_by_name(member.path);
    } else {
      listing.names.push_back(member.path);
    }
    for (const std::string& path : member.other_paths) add_by_name(path);
  }
  for (const std::string& directory : fs.OrderDirectories(by_name)) {
    AddToRpath(listing.directories, Respell(directory));
  }
  return listing;
}

}  // namespace

std::string WriteBridge(const Strings& needed, const Strings& rpath) {
  std::string strings(1, '\0');
  std::vector<Elf64_Dyn> entries;
  const auto add_string = [&](int64_t tag, const std::string& text) {
    entries.push_back({tag, {strings.size()}});
    strings.append(text.c_str(), text.size() + 1);
  };
  for (const std::string& name : needed) add_string(DT_NEEDED, name);
  if (!rpath.empty()) add_string(DT_RPATH, absl::StrJoin(rpath, ":"));

  constexpr size_t kFixedEntries = 6;
  const size_t dynamic_size = (entries.size() + kFixedEntries) * sizeof(Elf64_Dyn);
  const size_t size = sizeof(Layout) + dynamic_size + strings.size();
  const Elf64_Dyn fixed[kFixedEntries] = {
      {DT_HASH, {offsetof(Layout, hash)}}, {DT_SYMTAB, {offsetof(Layout, null_symbol)}},
      {DT_SYMENT, {sizeof(Elf64_Sym)}},    {DT_STRTAB, {sizeof(Layout) + dynamic_size}},
      {DT_STRSZ, {strings.size()}},        {DT_NULL, {0}}};
  entries.insert(entries.end(), std::begin(fixed), std::end(fixed));

  constexpr uint32_t kReadWrite = PF_R | PF_W;
  constexpr uint64_t kDynamicAt = sizeof(Layout);
  const Layout layout{
      .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = kHostMachine,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(Layout, load),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 4},
      .load = {PT_LOAD, kReadWrite, 0, 0, 0, size, size, kLargestPage},
      .dynamic = {PT_DYNAMIC, kReadWrite, kDynamicAt, kDynamicAt, kDynamicAt, dynamic_size,
                  dynamic_size, 8},
      .stack = {.p_type = PT_GNU_STACK, .p_flags = kReadWrite},
      .properties = {PT_GNU_PROPERTY, PF_R, kNoteAt, kNoteAt, kNoteAt, sizeof(Layout::note),
                     sizeof(Layout::note), 8},
      .note = {4, 16, NT_GNU_PROPERTY_TYPE_0, kGnu, kFeatureProperty, 4, kFeatures, 0},
      .hash = {1, 1, 0, 0}};
  std::string image(reinterpret_cast<const char*>(&layout), sizeof layout);
  image.append(reinterpret_cast<const char*>(entries.data()), dynamic_size);
  return image + strings;
}

std::optional<std::string> BuildBridge(const Closure& closure, Loader& loader, FileSystem& fs) {
  const Strings inherited = InheritedRpaths(closure);

  // One RPATH has to serve every file that is listed by name, and may not manage. The members after
  // the last that we chose can then be left out: their own loaders find them, in the same order.
  size_t chosen_end = 0;
  for (size_t i = 0; i < closure.members.size(); ++i) {
    if (closure.members[i].rule == Rule::kChosen || closure.members[i].parent == kNoMember)
      chosen_end = i + 1;
  }
  for (const size_t count : {closure.members.size(), chosen_end}) {
    const Listing listing = List(std::span(closure.members).first(count), loader, fs);
    if (std::any_of(listing.names.begin(), listing.names.end(), [&](const std::string& name) {
          return ExpandTokens(name, "/", loader.process()) != name;
        })) {
      break;
    }
    // The hand fix's order is the first choice. The model says whether it finds the right files.
    using Order = std::array<const Strings*, 2>;
    for (const Order& order :
         {Order{&inherited, &listing.directories}, Order{&listing.directories, &inherited}}) {
      Load load{.names = listing.names, .rpath_is_inherited = true};
      for (const Strings* part : order) {
        for (const std::string& directory : *part) AddOnce(load.caller_directories, directory);
      }
      if (loader.Predict(load).HasSameFilesAs(closure))
        return WriteBridge(load.names, load.caller_directories);
    }
  }
  return std::nullopt;
}

}  // namespace dlmend
