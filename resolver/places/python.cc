// Which environment is a failing load's own, and what is on its sys.path?
//
// The obvious clues mislead. CONDA_PREFIX and VIRTUAL_ENV describe the shell. /proc/self/exe is a
// venv's base interpreter, and so is the caller under ctypes. What holds is the requested file's
// own path, and the path that the program was started by, beside which Python finds pyvenv.cfg too.
//
// From there this follows CPython's site.py: a venv's sites, the user's site, the interpreter's own
// sites, each followed by what its .pth files add. The interpreter is never asked, since it may be
// in the middle of an import, and `dlmend check` has none.
#include "resolver/places/python.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "resolver/base/strings.h"
#include "resolver/places/install_records.h"
#include "resolver/places/python_startup.h"

namespace dlmend {
namespace {

constexpr size_t kMaxPythonFileBytes = size_t{1} << 20;

// "3.11" or "3.13t" from "python3.11" or "python3.13t"; else empty.
std::string PythonVersionIn(std::string_view name) {
  return Matches("python[23].[0-9]*", name) && !name.contains("-") ? std::string(name.substr(6))
                                                                   : "";
}

std::string_view PrefixOfSite(std::string_view site) { return Dirname(Dirname(Dirname(site))); }

// A package, or the NAME.libs that auditwheel puts beside one.
bool MayBeInWheel(std::string_view folder) {
  if (folder.ends_with(".libs")) folder.remove_suffix(5);
  return std::ranges::all_of(folder, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

class EnvironmentFinder {
 public:
  EnvironmentFinder(const Requester& requester, const PythonLayout& layout,
                    const Variables& variables, FileSystem& fs)
      : requester_(requester),
        flags_(ParsePythonFlags(requester.arguments)),
        layout_(layout),
        variables_(variables),
        fs_(fs) {}

  PythonEnvironment Find() && {
    if (!requester_.file.empty()) FromLibrary(requester_.file, /*site_only=*/false);
    for (const std::string& program : requester_.invoked_as) FromProgram(program);
    if (const std::string& caller = requester_.caller; !caller.empty()) {
      // Outside a site-packages, the caller may well be the base interpreter's ctypes.
      FromLibrary(caller, /*site_only=*/!found_.prefixes.empty() && SiteOf(caller).empty());
    }
    // An empty entry is the working directory to Python, but it is a stray colon and no choice.
    // Python read the variable at its start, and a program that embeds Python may set it later.
    const std::string at_start = flags_.ignore_environment ? "" : requester_.start_python_path;
    for (const std::string& entry : Split(Cat(at_start, ":", PythonVariable("PYTHONPATH")), ':')) {
      if (!entry.empty()) AddOnce(found_.python_path, FromStartDirectory(entry));
    }
    if (found_.prefixes.empty()) FromShell();
    return std::move(found_);
  }

 private:
  std::string PythonVariable(std::string_view name) const {
    return flags_.ignore_environment ? "" : variables_.Get(name);
  }

  std::string FromStartDirectory(std::string_view path) {
    const std::string& start = requester_.start_directory;
    return PythonAbspath(IsAbsolute(path) || !start.empty() ? start : fs_.Absolute("."), path);
  }

  bool IsEnvironment(std::string_view directory) { return IsEnvironmentPrefix(directory, fs_); }

  // The folder of `pip install --target` has any name, and shows itself by pip's records. One that
  // belongs to someone else, or that anyone can write to, is not where this file was installed.
  std::string_view TargetOf(std::string_view path) {
    const FileSystem::Node& file = fs_.Resolve(path);
    if (!IsAbsolute(path) || !Basename(path).contains(".so")) return "";
    std::string_view up = Dirname(path);
    // Only an extension module lies in the target itself.
    for (bool may_be_target = !Basename(path).starts_with("lib"); up != "/"; up = Dirname(up)) {
      const FileSystem::Node& directory = fs_.Resolve(up);
      if (directory.owner != file.owner || (directory.mode & S_IWOTH) != 0) break;
      const auto is_record = [](const std::string& name) { return name.ends_with(".dist-info"); };
      if (std::exchange(may_be_target, true) && std::ranges::any_of(fs_.List(Cat(up)), is_record)) {
        return up;
      }
      if (!MayBeInWheel(Basename(up))) break;
    }
    return "";
  }

  void FromLibrary(const std::string& path, bool site_only) {
    const std::string_view site = SiteOf(path).empty() ? TargetOf(path) : SiteOf(path);
    if (!site.empty()) AddOnce(found_.sites, site);
    if (site_only) return;
    const std::string version = PythonVersionIn(Basename(Dirname(site)));
    for (std::string_view up = Dirname(path); up != "/" && up != "."; up = Dirname(up)) {
      if (IsEnvironment(up)) return AddEnvironment(std::string(up), version);
    }
    if (!version.empty()) AddOnce(found_.prefixes, PrefixOfSite(site));
  }

  void FromProgram(const std::string& path) {
    const std::string real = fs_.Real(path);
    const std::string version = PythonVersionIn(Basename(real));
    const std::string prefix(Dirname(Dirname(real)));
    for (const std::string_view up : {Dirname(path), Dirname(Dirname(path)), {prefix}}) {
      if (IsEnvironment(up)) return AddEnvironment(std::string(up), version);
    }
    if (version.empty()) return;
    AddUserAndBaseSites(prefix, version);
    AddOnce(found_.prefixes, prefix);
  }

  void FromShell() {
    for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
      const std::string prefix = Clean(variables_.Get(name));
      if (!IsAbsolute(prefix)) continue;
      AddOnce(found_.activated_prefixes, prefix);
      for (const std::string& site : Sites(layout_.sites, prefix, "")) {
        AddOnce(found_.activated_sites, site);
      }
    }
  }

  void AddEnvironment(const std::string& prefix, std::string version) {
    if (!environments_.insert(prefix).second) return;
    AddOnce(found_.prefixes, prefix);
    const Strings own = Sites(layout_.sites, prefix, version);
    if (version.empty() && !own.empty()) version = PythonVersionIn(Basename(Dirname(own[0])));

    const auto config = FileSystem::ReadFile(Join(prefix, "pyvenv.cfg"), kMaxPythonFileBytes);
    if (!config.ok()) AddUserSites(version);  // to Python, a conda environment is no venv
    for (const std::string& site : own) AddSite(site);
    const std::string home = config.ok() ? FindRecordValue(*config, "home") : "";
    if (!IsAbsolute(home)) return;
    const std::string base = BaseOf(prefix, home, version);
    AddOnce(found_.base_prefixes, base);
    const std::string shares = Lower(FindRecordValue(*config, "include-system-site-packages"));
    if (!version.empty() && (shares.empty() || shares == "true")) {
      AddUserAndBaseSites(base, version);
    }
  }

  // `home` is the directory of the command that made the venv. It may be a link (/bin), or hold
  // only a link to the interpreter (~/bin).
  std::string BaseOf(const std::string& venv, const std::string& home, const std::string& version) {
    std::string base(Dirname(fs_.Real(home)));
    if (version.empty() || fs_.IsDirectory(Join(base, "lib/python" + version))) return base;
    const std::string interpreter = fs_.Real(Join(venv, "bin/python"));
    const bool is_elsewhere =
        !PythonVersionIn(Basename(interpreter)).empty() && !IsBelow(interpreter, fs_.Real(venv));
    return is_elsewhere ? std::string(Dirname(Dirname(interpreter))) : base;
  }

  void AddUserSites(const std::string& version) {
    const std::string off = PythonVariable("PYTHONNOUSERSITE");
    if (version.empty() || flags_.no_user_site || !(off.empty() || off == "0")) return;
    // site.py reads this one itself, so -E does not hide it.
    const std::string base = variables_.Get("PYTHONUSERBASE");
    const std::string prefix =
        base.empty() ? Join(variables_.Get("HOME"), ".local") : FromStartDirectory(base);
    for (const std::string& site : Sites(layout_.user_sites, prefix, version)) AddSite(site);
  }

  void AddUserAndBaseSites(const std::string& prefix, const std::string& version) {
    AddUserSites(version);
    const std::string home = Split(PythonVariable("PYTHONHOME"), ':').front();
    for (const std::string& site :
         Sites(layout_.sites, home.empty() ? prefix : FromStartDirectory(home), version)) {
      AddSite(site);
    }
  }

  Strings Sites(const Strings& patterns, const std::string& prefix, const std::string& version) {
    Strings sites;
    for (const std::string& pattern : patterns) {
      const std::string relative = Replace(pattern, "{python}", version.empty() ? "*" : version);
      for (std::string& site : fs_.FindDirectories(Join(EscapePattern(prefix), relative))) {
        // lib64 comes first, and is often a link to lib, which is the better name.
        std::erase_if(sites,
                      [&](const std::string& known) { return fs_.Real(known) == fs_.Real(site); });
        sites.push_back(std::move(site));
      }
    }
    // A free-threaded build need not say so in its executable's name.
    const bool may_be_free_threaded = version.starts_with("3.1") && !version.ends_with('t');
    return sites.empty() && may_be_free_threaded ? Sites(patterns, prefix, version + "t") : sites;
  }

  // site.addsitedir
  void AddSite(const std::string& site) {
    if (flags_.no_site || !AddDirectory(site) || !scanned_.insert(fs_.Real(site)).second) return;
    for (const std::string& name : fs_.List(site)) {
      if (!name.ends_with(".pth") || name[0] == '.') continue;
      for (const PthEntry& entry : ParsePth(TextOf(Join(site, name)))) {
        switch (entry.kind) {
          case PthEntry::Kind::kDirectory:
            AddDirectory(PythonAbspath(site, entry.path));
            break;
          case PthEntry::Kind::kSite:
            AddSite(FromStartDirectory(entry.path));
            break;
          case PthEntry::Kind::kEditableFinder:
            for (const std::string& each : ParseEditableFinder(TextOf(Join(site, entry.path)))) {
              AddDirectory(each);
            }
            break;
        }
      }
    }
  }

  bool AddDirectory(const std::string& directory) {
    if (!fs_.IsDirectory(directory)) return false;
    if (std::ranges::contains(found_.sites, directory)) return true;
    found_.sites.push_back(directory);
    // Another environment's site comes with its lib, where Intel's wheels put their libraries.
    const std::string_view prefix = PrefixOfSite(directory);
    if (Basename(directory) == "site-packages" && !std::ranges::contains(found_.prefixes, prefix) &&
        fs_.IsFile(Join(prefix, "pyvenv.cfg"))) {
      found_.prefixes.emplace_back(prefix);
    }
    return true;
  }

  static std::string TextOf(const std::string& path) {
    return FileSystem::ReadFile(path, kMaxPythonFileBytes).value_or("");
  }

  const Requester& requester_;
  const PythonFlags flags_;
  const PythonLayout& layout_;
  const Variables& variables_;
  FileSystem& fs_;
  PythonEnvironment found_;
  absl::flat_hash_set<std::string> environments_;
  absl::flat_hash_set<std::string> scanned_;  // sites whose .pth files have been read
};

}  // namespace

bool IsEnvironmentPrefix(std::string_view directory, FileSystem& fs) {
  return fs.IsFile(Join(directory, "pyvenv.cfg")) || fs.IsDirectory(Join(directory, "conda-meta"));
}

bool IsStandardModule(std::string_view path) { return Basename(Dirname(path)) == "lib-dynload"; }

std::string_view SiteOf(std::string_view path) {
  for (; path != "/" && path != "." && !path.empty(); path = Dirname(path)) {
    if (Basename(path) == "site-packages" || Basename(path) == "dist-packages") return path;
  }
  return "";
}

PythonEnvironment FindEnvironment(const Requester& requester, const PythonLayout& layout,
                                  const Variables& variables, FileSystem& fs) {
  return EnvironmentFinder(requester, layout, variables, fs).Find();
}

}  // namespace dlmend
