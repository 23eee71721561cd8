#include "rival_site.h"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "parts.h"

namespace dlmend {
namespace {

constexpr const char* kSolver = "libsolver.so.1";
constexpr const char* kBackEnd = "libbackend.so";
// An empty variant is the default build, whose name has no suffix.
constexpr const char* kVariants[][3] = {{"", "complex", "int64"},
                                        {"real", "complex", "quad"},
                                        {"", "int32", "int64"},
                                        {"", "lp64", "ilp64"}};
constexpr const char* kToolchains[] = {"GCC-12.3.0", "GCC-13.2.0", "foss-2023a", "intel-2022b"};

class RivalSiteBuilder {
 public:
  RivalSiteBuilder(const Sandbox& box, uint32_t seed) : box_(box), dice_(seed) {}

  RivalSite Make() && {
    std::filesystem::remove_all(Path(""));
    ChooseBuilds();
    for (const Build& build : builds_) Install(build);
    ShowTheTree();
    WriteJob();
    WriteVariables();
    return std::move(site_);
  }

 private:
  enum Layout : uint8_t { kEasyBuild, kFlat, kVariantInName, kSpack, kConda };
  enum Route : uint8_t { kIndex, kMap, kPath, kIndexOrPath };

  struct Build {
    std::string package = "solver";
    std::string variant;    // what its prefix or its conda record says
    std::string version;    // unique in its variant
    std::string behaviour;  // what it prints
    std::string release;    // sets its bytes apart from those of others that behave alike
    const char* part = "solver";
    bool competes = true;
    bool is_shells = false;  // it is in CONDA_PREFIX
  };

  std::string Path(std::string_view relative) const { return box_.Path(Cat("rivals/", relative)); }
  void Step(const Strings& words) { site_.job.insert(site_.job.end(), words.begin(), words.end()); }

  // std::shuffle differs between libraries.
  template <typename T>
  void Shuffle(std::vector<T>& items) {
    for (int i = static_cast<int>(items.size()); i > 1; --i) {
      std::swap(items[i - 1], items[dice_.Below(i)]);
    }
  }

  std::string Hash(int length, std::string_view digits) {
    std::string hash(length, ' ');
    for (char& digit : hash) digit = digits[dice_.Below(static_cast<int>(digits.size()))];
    return hash;
  }

  // Copies a part, with its placeholders overwritten. It prints BEHAVIOUR, but not RELEASE.
  std::string Stamp(std::string_view part, std::string_view to, const std::string& behaviour = "",
                    const std::string& release = "") const {
    std::string bytes = Sandbox::Read(box_.Path(Cat("parts/", part)));
    const auto overwrite = [&](std::string_view placeholder, const std::string& text) {
      const size_t at = bytes.find(placeholder);
      if (at != std::string::npos) bytes.replace(at, text.size() + 1, text + '\0');
    };
    overwrite("@stamp", behaviour + '\0' + release);
    overwrite("@runpath", Path(Cat("unmounted/", right_)));
    return box_.Write(Cat("rivals/", to), bytes);
  }

  void AddVersions(const std::string& variant, const char* behaviour, int count, int major) {
    // Identical files are one copy, whatever their prefixes are called.
    const bool identical = dice_.Chance(20);
    const std::string other_name = variant.empty() ? "shared" : variant + "_shared";
    for (int i = 0; i < count; ++i) {
      const std::string version = Cat(major, ".", i, ".0");
      builds_.push_back({.variant = identical && i == 1 ? other_name : variant,
                         .version = version,
                         .behaviour = behaviour,
                         .release = identical ? "" : version});
    }
  }

  void ChooseBuilds() {
    const auto& set = kVariants[dice_.Below(std::size(kVariants))];
    Strings variants(std::begin(set), std::end(set));
    Shuffle(variants);
    const int count = dice_.Chance(55) ? 1 : 2 + dice_.Below(2);
    // More new versions of one variant than a search of the best 16 would get past.
    const int crowded = dice_.Chance(12) ? dice_.Below(count) : -1;
    constexpr const char* kBehaviours[] = {"right", "rival", "other rival"};
    for (int i = 0; i < count; ++i) {
      const int versions = i == crowded ? 17 + dice_.Below(6) : 1 + dice_.Below(3);
      AddVersions(variants[i], kBehaviours[i], versions, i == crowded ? 4 : 2 + dice_.Below(2));
    }
    // The losers are the newest, so that no order of versions keeps them out.
    if (dice_.Chance(30)) {
      builds_.push_back({.variant = variants[0],
                         .version = "5.0.0",
                         .behaviour = "incomplete",
                         .part = "solver-lacks-function",
                         .competes = false});
    }
    if (dice_.Chance(20)) {
      builds_.push_back(
          {.package = "viewer", .version = "6.0.0", .behaviour = "bundled", .competes = false});
    }
    Shuffle(builds_);
    if (layout_ == kConda) {
      builds_[0].is_shells = route_ != kMap && dice_.Chance(60);
    } else if (count < 3 && dice_.Chance(15)) {
      builds_.push_back({.variant = variants[2],
                         .version = "3.0.0",
                         .behaviour = "conda's rival",
                         .competes = route_ != kMap,
                         .is_shells = true});
    }
  }

  // The environments' names differ only in numbers, so the records alone tell the builds apart.
  std::string MakeCondaPrefix(const Build& build) {
    std::string prefix = Cat("conda/envs/study-", Before(build.version, "."), ".", ++environments_);
    const int number = dice_.Below(3);
    const std::string hash = Hash(7, "0123456789abcdef");
    const std::string name =
        Cat(build.variant, build.variant.empty() ? "h" : "_h", hash, "_", number);
    const nlohmann::json record = {{"name", build.package},
                                   {"version", build.version},
                                   {"build", name},
                                   {"build_number", number},
                                   {"files", Strings{Join("lib", kBackEnd), Join("lib", kSolver)}}};
    box_.Write(Cat("rivals/", prefix, "/conda-meta/", build.package, "-", build.version, "-", name,
                   ".json"),
               record.dump(2));
    Append(site_.description, name, " in ");
    return prefix;
  }

  std::string MakePrefix(const Build& build) {
    const std::string suffix = build.variant.empty() ? "" : "-" + build.variant;
    const char* toolchain = kToolchains[dice_.Below(std::size(kToolchains))];
    switch (build.is_shells ? kConda : layout_) {
      case kEasyBuild:
        return Cat("apps/", build.package, "/", build.version, "-", toolchain, suffix);
      case kFlat:
        return Cat("apps/", build.package, "-", build.version, suffix);
      case kVariantInName:
        return Cat("apps/", build.package, suffix, "/", build.version);
      case kSpack:
        return Cat("spack/linux-debian12/gcc-12.3.0/", build.package, "-", build.version, "-",
                   Hash(32, "abcdefghijklmnopqrstuvwxyz234567"));
      default:
        return MakeCondaPrefix(build);
    }
  }

  void Install(const Build& build) {
    const std::string prefix = MakePrefix(build);
    const std::string folder = Join(prefix, "lib");
    Stamp(build.part, Join(folder, kSolver), build.behaviour, build.release);
    if (has_back_ends_) Stamp("back-end", Join(folder, kBackEnd), build.behaviour, build.release);
    if (build.behaviour == "right") right_ = folder;
    // A Spack hash may stand for any option, so there even mere versions are rivals.
    const std::string group = Cat(build.behaviour, " ", layout_ == kSpack ? build.release : "");
    if (build.competes) site_.groups[group].push_back(Path(folder));

    if (build.is_shells) {
      site_.variables.push_back("CONDA_PREFIX=" + Path(prefix));
    } else if (route_ == kPath || (route_ == kIndexOrPath && dice_.Chance(50))) {
      path_.push_back(Path(folder));
    } else if (route_ == kIndexOrPath) {
      site_.index.push_back(Path(prefix));
    }
    Append(site_.description, prefix, ": ", build.behaviour, " ", build.release, "\n");
  }

  void ShowTheTree() {
    constexpr const char* kPatterns[] = {"apps/*/*", "apps/*", "apps/*/*", "spack/*/*/*",
                                         "conda/envs/*"};
    const std::string pattern = Path(kPatterns[layout_]);
    std::filesystem::create_directories(Path("config"));
    if (route_ == kMap) {
      box_.Write("rivals/config/map.toml",
                 Cat("[family.solver]\nlibraries = [\"", kSolver, "\"]\nroots = [\"", pattern,
                     "\"]\ndirs = [\"lib\"]\n"));
      Append(site_.description, "map: ", pattern, "\n");
    }
    if (route_ == kIndex) site_.index = {pattern};
    if (!site_.index.empty()) site_.index.insert(site_.index.begin(), {"--output", Path("config")});

    // Without a broken copy ahead of those on the path, glibc would take one and nothing would
    // fail.
    const std::string broken = Join("first", kSolver);
    if (!path_.empty() || dice_.Chance(15)) {
      Stamp(dice_.Chance(50) ? "solver-lacks-variable" : "empty", broken, "broken");
    }
    if (has_back_ends_ && dice_.Chance(60)) {
      Stamp("back-end", Join("first", kBackEnd), "foreign");
      site_.description += "another back end is on the path\n";
    }
    path_.insert(path_.begin(), Path("first"));
  }

  void WriteJob() {
    site_.is_start = dice_.Chance(35);
    // An environment is not named after the library, so its path would say nothing.
    site_.has_gone_runpath = layout_ != kConda && dice_.Chance(20);
    const char* form = site_.has_gone_runpath ? "-with-runpath" : "";
    if (site_.has_gone_runpath) Append(site_.description, "RUNPATH: unmounted/", right_, "\n");

    const std::string job = Stamp(site_.is_start ? Cat("program", form) : "job", "work/bin/job");
    std::filesystem::permissions(job, std::filesystem::perms::owner_all);
    // The shell is the parent whose shim must look at the start.
    if (site_.is_start) Step({"/bin/sh", "-c", R"("$0" "$@"; exit $?)"});
    Step({job});
    const int loads = dice_.Chance(35) ? 2 + dice_.Below(2) : site_.is_start ? 0 : 1;
    const std::string plug_in = Path("work/model.so");
    for (int i = 1; i <= loads; ++i) {
      if (i > 1) Step({dice_.Chance(50) ? "close" : "close-in-libc"});
      const std::string file = Stamp(Cat("plug-in", form), Cat("work/build", i), Cat(i));
      Step({"put", file, plug_in, dice_.Chance(50) ? "now" : "lazy", plug_in});
    }
  }

  void WriteVariables() {
    site_.variables.insert(site_.variables.end(),
                           {"DLMEND_CONFIG=" + Path("config"), "PATH=/usr/bin:/bin"});
    if (has_back_ends_) site_.variables.emplace_back("USE_BACK_END=1");
    if (dice_.Chance(50)) site_.variables.emplace_back("USE_SAVE=1");
    if (site_.is_start && dice_.Chance(25)) site_.variables.emplace_back("LD_BIND_NOW=1");
    const std::string path = absl::StrJoin(path_, ":");
    site_.hand_fix = site_.variables;
    site_.hand_fix.push_back(Cat("LD_LIBRARY_PATH=", Path(right_), ":", path));
    site_.variables.push_back("LD_LIBRARY_PATH=" + path);
  }

  const Sandbox& box_;
  Dice dice_;
  const Layout layout_ = static_cast<Layout>(dice_.Below(kConda + 1));
  const Route route_ = static_cast<Route>(dice_.Below(kIndexOrPath + 1));
  const bool has_back_ends_ = dice_.Chance(30);
  std::vector<Build> builds_;
  int environments_ = 0;
  std::string right_;  // the folder of one copy of the right build
  Strings path_;
  RivalSite site_;
};

}  // namespace

RivalSiteFactory::RivalSiteFactory(const Sandbox& box) : box_(box) {
  box.Write("parts/empty", "");
  const auto compile = [&](std::string_view part, Strings command) {
    const std::string source = SOURCE_DIR "/tests/unit/rival_job.c";
    // Stamped copies differ, so they must not share a build ID.
    command.insert(command.begin(), {"cc", "-fPIC", "-Wl,--build-id=none,-z,lazy", source, "-o",
                                     box.Path(Cat("parts/", part))});
    command.emplace_back("-ldl");
    const Run run = box.Execute(command, {"PATH=/usr/bin:/bin"});
    if (run.status != 0) throw std::runtime_error(run.err);
  };
  const std::string soname = Cat("-Wl,-soname,", kSolver);
  compile("solver", {"-shared", "-DSOLVER", soname});
  compile("solver-lacks-function", {"-shared", "-DSOLVER", "-DLACKS_FUNCTION", soname});
  compile("solver-lacks-variable", {"-shared", "-DSOLVER", "-DLACKS_VARIABLE", soname});
  compile("back-end", {"-shared", "-DBACK_END", Cat("-Wl,-soname,", kBackEnd)});
  compile("job", {});
  const std::string solver = box.Path("parts/solver");
  const std::string runpath = "-Wl,--enable-new-dtags,-rpath,@runpath" + std::string(255, '@');
  compile("program", {"-DLINKED", solver});
  compile("program-with-runpath", {"-DLINKED", solver, runpath});
  compile("plug-in", {"-shared", "-DPLUG_IN", solver});
  compile("plug-in-with-runpath", {"-shared", "-DPLUG_IN", solver, runpath});
}

RivalSite RivalSiteFactory::Make(uint32_t seed) const {
  return RivalSiteBuilder(box_, seed).Make();
}

}  // namespace dlmend
