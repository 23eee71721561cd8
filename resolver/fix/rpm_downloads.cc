#include "resolver/fix/rpm_downloads.h"

#include <filesystem>

#include "resolver/launch/program.h"

namespace dlmend {
namespace {

// In dnf 4, `download` is a plug-in that images lack, and `install --downloadonly` needs root. This
// uses its documented API. With --resolve it prints: "package" FILE BYTES GPGCHECK KEY_URL...
constexpr std::string_view kDnf4Script = R"python(import os, sys, dnf
action, directory, *specifications = sys.argv[1:]
with dnf.Base() as base:
    cache_directory = base.conf.cachedir  # dnf.conf may name root's
    base.conf.read()
    base.conf.cachedir = cache_directory
    base.conf.substitutions.update_from_etc("/")
    base.conf.install_weak_deps = False
    base.init_plugins()
    base.pre_configure_plugins()
    base.read_all_repos()
    base.configure_plugins()
    for repository in base.repos.iter_enabled():
        repository.skip_if_unavailable = True
        repository.pkgdir = directory
    try:
        base.fill_sack()
        for specification in specifications:
            base.install(specification)
        base.resolve()
        packages = list(base.transaction.install_set)
        if action == "--resolve":
            for each in packages:
                print("package", os.path.basename(each.location), each.downloadsize, int(each.repo.gpgcheck), *each.repo.gpgkey)
        else:
            base.download_packages(packages)
            for each in packages:  # a local repository's files are not copied
                path = os.path.join(directory, os.path.basename(each.location))
                if not os.path.exists(path):
                    os.symlink(each.localPkg(), path)
    except dnf.exceptions.Error as error:
        sys.exit(str(error))
)python";

// Returns the Python command from dnf 4's "#!" line. It is empty for dnf5, which is a C++ program.
Strings FindDnfInterpreter() {
  constexpr size_t kMaxScriptBytes = size_t{64} << 10U;
  FileSystem fs;
  const std::string path = FindOnPath("dnf", Variables::OfThisProcess(), fs);
  const std::string script = FileSystem::ReadFile(path, kMaxScriptBytes).value_or("");
  const std::string_view line = Before(script, "\n");
  if (!line.starts_with("#!") || !line.contains("python")) return {};
  return absl::StrSplit(ForAbseil(line.substr(2)), ' ', absl::SkipEmpty());
}

// -I keeps the job's PYTHONPATH and working directory out of dnf's imports.
Strings BuildDnf4Command(const Strings& interpreter, const char* action,
                         const std::string& directory) {
  return interpreter + Strings{"-I", "-c", std::string(kDnf4Script), action, directory};
}

Strings BuildDnf5Command(const Strings& arguments) {
  return Strings{"dnf", "--setopt=*.skip_if_unavailable=1", "--setopt=install_weak_deps=0"} +
         arguments;
}

absl::StatusOr<std::vector<RpmPackage>> ResolveWithDnf4(const Strings& command,
                                                        const ToolOptions& options) {
  const absl::StatusOr<std::string> output = OutputOf(command, options);
  if (absl::IsUnavailable(output.status()))
    return absl::UnavailableError("dnf cannot resolve the packages");
  if (!output.ok()) return output.status();
  std::vector<RpmPackage> packages;
  for (const std::string& line : Split(*output, '\n')) {
    const Strings fields = Split(line, ' ');
    uint64_t bytes = 0;
    if (fields.size() >= 4 && fields[0] == "package" && ParseNumber(fields[2], &bytes))
      packages.push_back({fields[1], bytes, fields[3] != "0", {fields.begin() + 4, fields.end()}});
  }
  return packages;
}

// A setting that cannot be read leaves the signature required.
void ReadDnf5SignaturePolicy(const std::string& repository, const ToolOptions& options,
                             RpmPackage& package) {
  const std::string settings =
      OutputOf(BuildDnf5Command({"--dump-repo-config=" + repository}), options).value_or("");
  for (const std::string& line : Split(settings, '\n')) {
    const std::string_view key = Trim(Before(line, "="));
    const std::string_view value = Trim(After(line, "="));
    if (key == "gpgcheck" || key == "pkg_gpgcheck") package.requires_signature = value != "0";
    if (key == "gpgkey")
      package.key_urls = absl::StrSplit(ForAbseil(value), absl::ByAnyChar(", "), absl::SkipEmpty());
  }
}

absl::StatusOr<std::vector<RpmPackage>> ResolveWithDnf5(const Strings& download_command,
                                                        const ToolOptions& options) {
  const absl::StatusOr<std::string> urls =
      OutputOf(download_command + Strings{"--quiet", "--url"}, options);
  if (!urls.ok()) return urls.status();
  std::vector<RpmPackage> packages;
  for (const std::string& url : Split(*urls, '\n')) {
    const std::string file_name =
        absl::StrReplaceAll(ForAbseil(Basename(url)), {{"%2B", "+"}, {"%2b", "+"}, {"%5E", "^"}});
    if (!file_name.ends_with(".rpm") || !absl::ascii_isalnum(file_name.front()) ||
        std::ranges::contains(packages, file_name, &RpmPackage::file_name))
      continue;
    RpmPackage& package = packages.emplace_back(RpmPackage{file_name});
    const std::string output =
        OutputOf(BuildDnf5Command({"repoquery", "--quiet", "--qf", "%{downloadsize} %{repoid}\n",
                                   file_name.substr(0, file_name.rfind('.'))}),
                 options)
            .value_or("");
    // If several repositories have the package, any of them may serve it.
    bool is_first = true;
    for (const std::string& line : Split(Trim(output), '\n')) {
      RpmPackage policy;
      if (!ParseNumber(Before(line, " "), &policy.bytes)) continue;
      ReadDnf5SignaturePolicy(Cat(After(line, " ")), options, policy);
      package.bytes = policy.bytes;
      if (std::exchange(is_first, false) || policy.requires_signature)
        package.requires_signature = policy.requires_signature;
      package.key_urls.append_range(policy.key_urls);
    }
  }
  return packages;
}

}  // namespace

Strings BuildRpmDownloadCommand(const Strings& specifications, const std::string& directory) {
  const Strings interpreter = FindDnfInterpreter();
  return (interpreter.empty() ? BuildDnf5Command({"download", "--resolve", "--destdir", directory})
                              : BuildDnf4Command(interpreter, "--download", directory)) +
         specifications;
}

absl::StatusOr<std::vector<RpmPackage>> ResolveRpmPackages(const Strings& specifications,
                                                           const std::string& directory,
                                                           const ToolOptions& options) {
  const Strings interpreter = FindDnfInterpreter();
  return interpreter.empty()
             ? ResolveWithDnf5(BuildRpmDownloadCommand(specifications, directory), options)
             : ResolveWithDnf4(
                   BuildDnf4Command(interpreter, "--resolve", directory) + specifications, options);
}

absl::Status VerifyRpm(const std::string& archive, const RpmPackage& package,
                       const std::string& key_directory, const ToolOptions& options) {
  if (!package.requires_signature)
    return RunTool({"rpmkeys", "--checksig", "--quiet", "--nosignature", archive}, options);
  // By default, rpm accepts a package that has no signature.
  const Strings check = {
      "--define", "_pkgverify_level all", "--define", "_pkgverify_flags 0", "--checksig", "--quiet",
      archive};
  absl::Status with_system_keys = RunTool(Strings{"rpmkeys"} + check, options);
  if (!absl::IsUnavailable(with_system_keys)) return with_system_keys;
  // The system's database has a repository's key only after root's first install from it.
  std::error_code error;
  std::filesystem::remove_all(key_directory, error);
  std::filesystem::create_directories(key_directory, error);
  const Strings rpmkeys = {"rpmkeys", "--dbpath", key_directory};
  for (const std::string& url : package.key_urls) {
    if (!url.starts_with('-')) RunTool(rpmkeys + Strings{"--import", url}, options).IgnoreError();
  }
  if (RunTool(rpmkeys + check, options).ok()) return absl::OkStatus();
  return absl::UnavailableError(
      Cat(package.file_name, " has no valid signature by a key of its repository"));
}

}  // namespace dlmend
