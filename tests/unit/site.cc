#include "site.h"

#include <algorithm>
#include <filesystem>

namespace dlmend {
namespace {

constexpr int kMostInLoad = 6;
constexpr int kBystanders[] = {6, 7};
constexpr const char* kFamilies[] = {"a", "b"};
constexpr const char* kReleases[] = {"1.0", "2.0"};
// The first is in DLMEND_PATH, and the second is the prefix of the job's plug-in.
constexpr const char* kGeneralFolders[] = {"general", "env/lib"};
constexpr const char* kPlugInFolder = "env/lib/python3.11/site-packages/app";

enum class Build : uint8_t { kSound, kOld, kEmpty };

class SiteBuilder {
 public:
  SiteBuilder(const Sandbox& box, const Parts& parts, uint32_t seed)
      : box_(box), parts_(parts), dice_(seed), members_(2 + dice_.Below(kMostInLoad - 1)) {}

  Site Make() && {
    std::filesystem::remove_all(Path(""));
    site_.is_start = dice_.Chance(30);
    if (!site_.is_start && dice_.Chance(25)) {
      site_.provider = static_cast<Site::Provider>(1 + dice_.Below(4));
    }
    ChooseDependencies();
    LayOutDirectories();
    for (int i = 0; i < Count(); ++i) PlaceCopies(i);
    site_.is_start ? WriteStart() : WriteLoads();
    Judge();
    return std::move(site_);
  }

 private:
  struct Member {
    std::string family;
    bool versioned = false;
    bool new_is_used = false;
    bool is_leaf = true;
    Strings link_arguments;
    std::map<std::string, Build> copies;  // by folder
    std::string loaded_from;              // a folder, if it is loaded before the load in question
  };

  int Count() const { return static_cast<int>(members_.size()); }
  std::string Path(std::string_view relative) const { return box_.Path(Cat("site/", relative)); }
  std::string File(std::string_view folder, int index) const {
    return Path(Cat(folder, "/", Parts::Name(index)));
  }
  static std::string Install(std::string_view family, std::string_view release) {
    return Cat("opt/", family, "/", release, "/lib");
  }
  void Copy(std::string_view part, const std::string& to) const {
    std::filesystem::create_directories(Dirname(to));
    std::filesystem::copy_file(box_.Path(Cat("parts/", part)), to);
  }
  void Step(const Strings& words) { site_.job.insert(site_.job.end(), words.begin(), words.end()); }
  const char* Close() { return dice_.Chance(50) ? "close" : "close-in-libc"; }

  void ChooseDependencies() {
    for (Member& member : members_) {
      if (dice_.Chance(65)) member.family = kFamilies[dice_.Chance(70) ? 0 : 1];
      member.versioned = dice_.Chance(40);
    }
    members_[0].versioned = false;  // as in the program that needs it
    if (site_.provider != Site::Provider::kNotNeeded) {
      members_[0].link_arguments.push_back(box_.Path("parts/use_provided.o"));
    }
    for (int to = 1; to < Count(); ++to) {
      const int parent = dice_.Below(to);
      for (int from = 0; from < to; ++from) {
        if (from != parent && !dice_.Chance(20)) continue;
        // A start would survive a call that is never made, so there the use is a pointer.
        const int use = site_.is_start ? 2 * dice_.Below(2) : dice_.Below(3);
        std::ranges::copy(parts_.Use(Parts::kUses[use], to, members_[to].versioned),
                          std::back_inserter(members_[from].link_arguments));
        members_[from].is_leaf = false;
        members_[to].new_is_used |= use != 0;
        Append(site_.description, from, " ", Parts::kUses[use], " ", to, "\n");
      }
    }
  }

  void LayOutDirectories() {
    path_ = {"path0", "path1"};
    if (dice_.Chance(30)) path_.insert(path_.begin() + dice_.Below(3), Install("a", "1.0"));
    for (const std::string& folder : path_) site_.library_path.push_back(Path(folder));
    std::string map;
    for (const char* family : kFamilies) {
      Append(map, "[family.", family, "]\nroots = [\"", Path(Cat("opt/", family)), "/*\"]\n",
             "dirs = [\"lib\"]\nlibraries = [");
      for (int i = 0; i < Count(); ++i) {
        if (members_[i].family == family) Append(map, "\"", Parts::Name(i), "\", ");
      }
      map += "]\n";
      for (const char* release : kReleases)
        site_.installs.push_back(Path(Install(family, release)));
    }
    for (const Strings& folders : {site_.library_path, site_.installs, {Path("env/conda-meta")}}) {
      for (const std::string& folder : folders) std::filesystem::create_directories(folder);
    }
    site_.named = Path(kGeneralFolders[0]);
    site_.variables = {"LD_LIBRARY_PATH=" + absl::StrJoin(site_.library_path, ":"),
                       "DLMEND_PATH=" + site_.named,
                       "DLMEND_CONFIG=" + box_.Write("site/map.toml", map), "PATH=/usr/bin:/bin"};
    Append(site_.description, "path: ", absl::StrJoin(path_, " "), "\n");
  }

  void PlaceCopies(int index) {
    Member& member = members_[index];
    const auto maybe = [&](int percent, const std::string& folder, int percent_old) {
      if (!dice_.Chance(percent)) return;
      member.copies[folder] = index > 0 && dice_.Chance(percent_old) ? Build::kOld : Build::kSound;
    };
    maybe(45, "path0", 30);
    maybe(55, "path1", 15);
    if (index > 0 && dice_.Chance(4)) member.copies["path0"] = Build::kEmpty;
    for (const char* folder : kGeneralFolders) maybe(60, folder, 10);
    for (const char* family : kFamilies) {
      const int percent = member.family == family ? 75 : member.family.empty() ? 20 : 0;
      maybe(percent, Install(family, kReleases[0]), 35);
      maybe(percent, Install(family, kReleases[1]), 5);
    }
    // The requested library is the job's own, and a program's first library is on the path.
    if (index == 0) member.copies[site_.is_start ? "path1" : kPlugInFolder] = Build::kSound;

    Strings arguments = member.link_arguments;
    arguments.push_back("--soname=" + Parts::Name(index));
    const bool has_runpath = dice_.Chance(30);
    if (has_runpath) arguments.insert(arguments.end(), {"--enable-new-dtags", "-rpath=$ORIGIN"});
    Append(site_.description, Parts::Name(index), " family=", member.family,
           member.versioned ? " versioned" : "", has_runpath ? " runpath" : "");
    std::map<Build, std::string> linked;
    for (const auto& [folder, build] : member.copies) {
      const std::string file = File(folder, index);
      std::filesystem::create_directories(Dirname(file));
      if (build == Build::kEmpty) {
        box_.Write(Cat("site/", folder, "/", Parts::Name(index)), "");
      } else if (linked.emplace(build, file).second) {
        parts_.Link(file, index, build == Build::kOld, member.versioned, arguments);
      } else {
        std::filesystem::copy_file(linked[build], file);
      }
      Append(site_.description,
             build == Build::kSound ? " "
             : build == Build::kOld ? " old:"
                                    : " empty:",
             folder);
    }
    site_.description += "\n";
  }

  // Libraries of which most directories have another build. The job finds one on the path, and the
  // other through a plug-in's RUNPATH, which any addition to the path would beat.
  void LoadBystanders() {
    Strings folders = {"path1", "other"};
    for (const int index : kBystanders) {
      const std::string& home = folders[index - kBystanders[0]];
      const std::string part = Cat("stub", index, ".so");
      Copy(part, File(home, index));
      for (const std::string& folder :
           {std::string(kGeneralFolders[0]), std::string(kGeneralFolders[1]), Install("a", "2.0"),
            Install("b", "2.0")}) {
        if (dice_.Chance(folder.starts_with("opt") ? 15 : 50)) Copy(part, File(folder, index));
      }
      site_.libraries[Parts::Name(index)] = {.in_load = false, .first = File(home, index)};
    }
    Copy("plug-in-with-runpath.so", Path("other/plug-in.so"));
    Step({"local", Parts::Name(kBystanders[0])});
    Step({"local", Path("other/plug-in.so"), "now", Parts::Name(kBystanders[1])});
  }

  // Builds of one plug-in, each with its own copy of a library. They tend to get the same address.
  void LoadAndUnloadPlugIns() {
    for (int round = dice_.Below(4); round > 0; --round) {
      const std::string folder = Path(Cat("build", round));
      Copy("plug-in-with-runpath.so", Join(folder, "plug-in.so"));
      Copy(Cat("kernel", round % 2, ".so"), Join(folder, "libkernel.so"));
      Step({"local", Join(folder, "plug-in.so"), "now", "libkernel.so", Close(), Close()});
    }
  }

  void LoadALeafFirst() {
    const int index = 1 + dice_.Below(Count() - 1);
    Member& member = members_[index];
    const std::string folder = FirstOnPath(member);
    if (!member.is_leaf || folder.empty() || member.copies[folder] == Build::kEmpty) return;
    Step({"local", Parts::Name(index)});
    if (dice_.Chance(40)) {
      Step({Close()});
    } else {
      member.loaded_from = folder;
    }
  }

  void LoadTheProvider() {
    using enum Site::Provider;
    if (site_.provider == kNotNeeded) return;
    const std::string file = Path(Cat(
        site_.provider == kUnrelated ? Cat(Dirname(kPlugInFolder), "/wheel.libs") : kPlugInFolder,
        "/libprovider.so"));
    Copy("provider.so", file);
    Step({site_.provider == kGlobal ? "global" : "local", file});
    if (site_.provider == kUnloaded) Step({Close()});
  }

  void WriteLoads() {
    site_.job = {box_.Path("parts/job")};
    site_.request = File(kPlugInFolder, 0);
    LoadAndUnloadPlugIns();
    LoadBystanders();
    if (dice_.Chance(40)) LoadALeafFirst();
    LoadTheProvider();
    const std::string plug_in = Path(Cat(kPlugInFolder, "/plug-in.so"));
    Copy("plug-in.so", plug_in);
    const char* mode = dice_.Chance(25) ? "lazy" : "now";
    Step({"local", plug_in, "say", std::string(Site::kLoadLine), mode, site_.request});
    if (dice_.Chance(20)) Step({Close(), mode, site_.request});
    if (dice_.Chance(30)) Step({"fall-back"});
  }

  // The shell is the parent whose shim must look at the start.
  void WriteStart() {
    site_.request = Path("env/bin/program");
    Copy("program", site_.request);
    site_.job = {"/bin/sh", "-c", "\"$0\"; exit $?", site_.request};
  }

  std::string FirstOnPath(const Member& member) const {
    const auto folder = std::ranges::find_if(
        path_, [&](const std::string& each) { return member.copies.contains(each); });
    return folder == path_.end() ? "" : *folder;
  }

  void Judge() {
    using enum Site::Provider;
    site_.repairable = site_.provider != kUnrelated && site_.provider != kUnloaded;
    for (int i = 0; i < Count(); ++i) {
      const Member& member = members_[i];
      const auto fits = [&](Build build) {
        return build == Build::kSound || (build == Build::kOld && !member.new_is_used);
      };
      const std::string folder = i == 0 && !site_.is_start ? kPlugInFolder : FirstOnPath(member);
      const bool at_fault = folder.empty() || !fits(member.copies.at(folder));
      site_.libraries[Parts::Name(i)] = {.family = member.family,
                                         .first = folder.empty() ? "" : File(folder, i),
                                         .at_fault = at_fault};
      if (!at_fault) continue;
      site_.repairable &=
          member.loaded_from.empty() &&
          std::ranges::any_of(member.copies, [&](const auto& copy) { return fits(copy.second); });
    }
  }

  const Sandbox& box_;
  const Parts& parts_;
  Dice dice_;
  std::vector<Member> members_;
  Strings path_;
  Site site_;
};

}  // namespace

SiteFactory::SiteFactory(const Sandbox& box, const Parts& parts) : box_(box), parts_(parts) {
  const auto compile = [&](const char* output, const Strings& arguments) {
    Strings command = {"cc", "-fPIC", "-o", box.Path(Cat("parts/", output))};
    command.append_range(arguments);
    parts.Must(command);
  };
  const std::string job = SOURCE_DIR "/tests/unit/site_job.c";
  compile("job", {job, "-ldl"});
  compile("program", {job, "-ldl", "-Wl,--no-as-needed", box.Path("parts/stub0.so")});
  compile("plug-in.so", {job, "-shared", "-DPLUG_IN"});
  compile("plug-in-with-runpath.so",
          {job, "-shared", "-DPLUG_IN", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"});
  compile("use_provided.o",
          {"-c", box.Write("parts/use.c", "extern int provided; int* use = &provided;")});
  box.Library("parts/provider.so", {.source = "int provided;", .soname = "libprovider.so"});
  for (const int build : {0, 1}) {
    box.Library(
        Cat("parts/kernel", build, ".so"),
        {.source = Cat("int puts(const char*); __attribute__((constructor)) static void in(void) ",
                       "{ puts(\"kernel ", build, "\"); }"),
         .soname = "libkernel.so"});
  }
}

Site SiteFactory::Make(uint32_t seed) const { return SiteBuilder(box_, parts_, seed).Make(); }

}  // namespace dlmend
