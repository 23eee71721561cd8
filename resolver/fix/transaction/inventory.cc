#include "resolver/fix/transaction/inventory.h"

#include <dirent.h>

#include <filesystem>

#include "resolver/fix/transaction/files.h"
#include "resolver/packages/conda_version.h"

namespace dlmend {
namespace {

constexpr size_t kMaxFileListBytes = size_t{256} << 20;
constexpr const char* kPrefixDirectories[] = {"bin",     "sbin",  "lib", "lib64",     "libexec",
                                              "include", "share", "etc", "conda-meta"};

std::string ReadRecord(const std::string& path) {
  return FileSystem::ReadFile(path, kMaxFileListBytes).value_or("");
}

// The sites and prefixes that a footprint's directories are or belong to.
struct InstallationLayout {
  explicit InstallationLayout(const Footprint& footprint) {
    FileSystem fs;
    for (const std::string& each : footprint.directories) {
      const std::string directory = fs.Real(each);
      const std::string base(Dirname(Dirname(Dirname(directory))));
      if (IsEnvironmentPrefix(directory, fs)) {
        AddOnce(prefixes, directory);
        continue;
      }
      AddOnce(sites, directory);
      if (!Matches("*/lib*/python*/*-packages", directory)) continue;
      AddOnce(IsEnvironmentPrefix(base, fs) ? prefixes : shared_bases, base);
    }
    for (const std::string& prefix : prefixes) {
      for (const std::string& site : fs.FindDirectories(prefix, "lib*/python*/site-packages"))
        AddOnce(sites, fs.Real(site));
    }
  }

  Strings sites;
  Strings prefixes;
  Strings shared_bases;  // such as ~/.local, of which only `bin` is an installer's
};

Strings ListDirectory(const std::string& directory) { return FileSystem().List(directory); }

void AppendTree(const std::string& directory, Strings& paths) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), closedir);
  if (stream == nullptr) return;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || name.starts_with(".dlmend-")) continue;
    const std::string path = paths.emplace_back(Join(directory, name));
    if (entry->d_type == DT_DIR ||
        (entry->d_type == DT_UNKNOWN && ReadFileState(path).is_directory()))
      AppendTree(path, paths);
  }
}

Strings ListLines(const std::string& path) {
  Strings lines;
  for (const std::string& line : Split(ReadRecord(path), '\n')) {
    if (!Trim(line).empty()) lines.emplace_back(Trim(line));
  }
  return lines;
}

Strings ListEggFiles(const InstalledPackage& egg) {
  Strings paths;
  for (const std::string& line : ListLines(Join(egg.record, "installed-files.txt")))
    paths.push_back(Join(egg.record, line));
  if (!paths.empty()) return paths;
  for (const std::string& module : ListLines(Join(egg.record, "top_level.txt"))) {
    paths.push_back(Join(egg.root, module + ".py"));
    AppendTree(Join(egg.root, module), paths);
  }
  return paths;
}

}  // namespace

std::string GetPackageKey(std::string_view name) {
  return Replace(Replace(Lower(name), "_", "-"), ".", "-");
}

std::vector<InstalledPackage> ListPackages(const Footprint& footprint) {
  const InstallationLayout layout(footprint);
  FileSystem fs;
  std::vector<InstalledPackage> packages;
  const PackageRecords conda_records({}, layout.prefixes, fs);
  for (const Package& each : conda_records.all())
    packages.push_back({each, GetPackageKey(each.name)});
  for (const std::string& site : layout.sites) {
    for (const std::string& entry : ListDirectory(site)) {
      // NAME[-VERSION[-pyX.Y]].SUFFIX
      if (!MatchesAny({"*.dist-info", "*.egg-info", "*.egg-link"}, entry)) continue;
      const std::string_view stem = std::string_view(entry).substr(0, entry.rfind('.'));
      const std::string name = NormalName(Before(stem, "-"));
      if (name.empty()) continue;  // pip's "~ame", for one that it is removing
      packages.push_back({{.name = name,
                           .version = Cat(Before(After(stem, "-"), "-")),
                           .root = site,
                           .record = Join(site, entry)},
                          GetPackageKey(name)});
    }
  }
  return packages;
}

Strings ListPackageFiles(const InstalledPackage& package) {
  Strings paths = package.installer == Installer::kConda
                      ? ListCondaRecordPaths(ReadRecord(package.record))
                  : package.record.ends_with(".dist-info")
                      ? ListRecordPaths(ReadRecord(Join(package.record, "RECORD")))
                      : ListEggFiles(package);
  for (std::string& path : paths) {
    if (!IsAbsolute(path)) path = Join(package.root, path);
    if (path.contains("/.")) path = std::filesystem::path(path).lexically_normal();
  }
  return paths;
}

bool Dependency::IsMetBy(const Package& package) const {
  return installer == Installer::kConda
             ? CondaSpecification(constraint).IsMetBy(package.version, package.build) != false
             : Satisfies(package.version, constraint);
}

std::vector<Dependency> ListDependencies(const InstalledPackage& package) {
  std::vector<Dependency> dependencies;
  if (package.installer == Installer::kConda) {
    for (const std::string& each : ParseCondaDepends(ReadRecord(package.record)))
      dependencies.push_back({GetPackageKey(CondaName(each)), each, Installer::kConda});
    return dependencies;
  }
  std::vector<Requirement> requirements =
      ParseMetadata(ReadRecord(Join(package.record, "METADATA"))).requirements;
  for (const std::string& line : ListLines(Join(package.record, "requires.txt"))) {
    if (line.starts_with('[')) break;  // the extras
    if (auto requirement = Requirement::Parse(line)) requirements.push_back(*requirement);
  }
  for (const Requirement& each : requirements) {
    // No record says which extras the user asked for.
    if (each.marker.contains("extra") || each.Applies(PythonOfSite(package.root)))
      dependencies.push_back({GetPackageKey(each.name), each.specifier});
  }
  return dependencies;
}

Strings ListInstallationTree(const Footprint& footprint) {
  const InstallationLayout layout(footprint);
  Strings roots;
  for (const std::string& prefix : layout.prefixes) {
    for (const char* name : kPrefixDirectories) roots.push_back(Join(prefix, name));
  }
  for (const std::string& base : layout.shared_bases) roots.push_back(Join(base, "bin"));
  for (const std::string& site : layout.sites) {
    if (std::ranges::none_of(roots, [&](const std::string& root) { return IsBelow(site, root); }))
      roots.push_back(site);
  }
  Strings paths = roots;
  for (const std::string& prefix : layout.prefixes) {
    for (const std::string& name : ListDirectory(prefix)) {
      if (!name.starts_with(".dlmend-") && ReadFileState(Join(prefix, name)).is_directory())
        paths.push_back(Join(prefix, name));
    }
  }
  for (const std::string& root : roots) {
    if (ReadFileState(root).is_directory()) AppendTree(root, paths);
  }
  return paths;
}

Strings ListCreationMarkers(const Footprint& footprint) {
  Strings markers = InstallationLayout(footprint).prefixes;
  for (std::string& prefix : markers) prefix = Join(prefix, "pyvenv.cfg");
  return markers;
}

bool IsManagerLog(std::string_view path) {
  return Basename(Dirname(path)) == "conda-meta" && !path.ends_with(".json");
}

std::string FindBytecodeSource(std::string_view path) {
  if (!path.ends_with(".pyc") || Basename(Dirname(path)) != "__pycache__") return "";
  return Join(Dirname(Dirname(path)), Cat(Before(Basename(path), "."), ".py"));
}

}  // namespace dlmend
