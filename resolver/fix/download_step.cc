// A private copy in the store, fetched by one of the machine's own managers, with its
// configuration.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "resolver/base/text.h"
#include "resolver/fix/apt_contents.h"
#include "resolver/fix/apt_downloads.h"
#include "resolver/fix/conda_registry.h"
#include "resolver/fix/conda_transaction.h"
#include "resolver/fix/rpm_downloads.h"
#include "resolver/fix/step.h"
#include "resolver/fix/unpacked_tree.h"
#include "resolver/managers/wheel_installer.h"

namespace dlmend {
namespace {

class DownloadStep : public Step {
 protected:
  DownloadStep(FixRule begun, Download what, const Map& map, std::string_view source)
      : Step(std::move(begun)),
        download_(std::move(what)),
        map_(map),
        root_(Join(rule.entry, "root")) {
    const std::string packages = download_.libraries.empty()
                                     ? absl::StrJoin(download_.specifications, " ")
                                     : Cat("whatever has ", NameSome(download_.libraries));
    rule.summary = Cat("fetch ", packages, " ", source, " into the store, for ", rule.owner);
  }

  absl::Status Seal() {
    if (absl::Status status = RemoveHostLibraries(root_, map_); !status.ok()) return status;
    rule.directories = LibraryFoldersIn(root_);
    return rule.directories.empty() ? absl::NotFoundError("it brought no library")
                                    : SealTree(root_);
  }

  Download download_;
  const Map& map_;
  const std::string root_;
  ToolOptions tool_{.ends_with_us = true};
};

// The system's manager fetches the packages, and those of their dependencies that are not
// installed. None of their scripts runs.
class SystemDownload : public DownloadStep {
 public:
  absl::Status Apply() final {
    absl::Status status = DownloadArchives();
    const std::string one = Join(work_, "one");
    FileSystem fs;
    for (const std::string& name : fs.List(archives_)) {
      if (!status.ok() || !fs.IsFile(Join(archives_, name)) || name == "lock") continue;
      mkdir(one.c_str(), 0755);
      status = Unpack(Join(archives_, name), one);
      if (status.ok()) status = MergeTree(one, root_);
    }
    std::error_code stays;
    std::filesystem::remove_all(work_, stays);
    if (status.ok()) status = Seal();
    if (status.ok()) status = RelocateDirectories(root_, LoadPackageFacts(map_).relocations);
    return status;
  }

 protected:
  SystemDownload(FixRule begun, Download what, const Map& map)
      : DownloadStep(std::move(begun), std::move(what), map, "from the system's repositories"),
        work_(Join(rule.entry, "work")),
        archives_(Join(work_, "archives")) {}

  virtual absl::Status DownloadArchives() = 0;
  virtual absl::Status Unpack(const std::string& archive, const std::string& folder) = 0;

  const std::string work_;
  const std::string archives_;
};

class DebianDownload : public SystemDownload {
 public:
  DebianDownload(FixRule begun, Download what, const Map& map)
      : SystemDownload(std::move(begun), std::move(what), map) {}

  Command Commands() const override {
    if (download_.specifications.empty()) return {Apt({"update", "-qq"})};
    return {Apt({"update", "-qq"}),
            Apt(Strings{"install", "-y", "-q", "--download-only", "--no-install-recommends"} +
                download_.specifications)};
  }

  absl::StatusOr<std::string> Rehearse() override {
    std::error_code error;  // apt reports it
    std::filesystem::create_directories(Join(work_, "lists/partial"), error);
    // The system's hooks are for root, and for the system's own cache.
    absl::Status status =
        ReplaceFile(Join(work_, "apt.conf"),
                    "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear "
                    "APT::Update::Post-Invoke-Success;\n"
                    "#clear DPkg::Pre-Invoke;\n#clear DPkg::Post-Invoke;\n");
    if (status.ok() && download_.specifications.empty()) status = FindPackages();
    if (!status.ok()) return status;
    // `apt-get update` fails if one source does, and the other sources are usable.
    status = RunTool(Commands().front(), tool_);
    if (absl::IsDeadlineExceeded(status) || (!status.ok() && WasInterrupted())) return status;
    const absl::StatusOr<std::vector<AptDownload>> downloads = ResolvePackages();
    if (!downloads.ok()) return downloads.status();
    return SizeInWords(downloads->size(), BytesOf(*downloads));
  }

 private:
  // Empties `archives_`, and links a local mirror's packages there, which apt does not copy.
  absl::StatusOr<std::vector<AptDownload>> ResolvePackages() {
    std::error_code error;  // apt reports it
    std::filesystem::remove_all(archives_, error);
    std::filesystem::create_directories(Join(archives_, "partial"), error);
    absl::StatusOr<std::vector<AptDownload>> downloads = AptDownloads(Commands().back(), tool_);
    if (!downloads.ok()) return downloads;
    rule.packages.clear();
    for (const AptDownload& each : *downloads) {
      if (!each.local_path.empty())
        std::filesystem::create_symlink(
            each.local_path, Join(archives_, Cat("local-", rule.packages.size())), error);
      rule.packages.push_back(each.package);
    }
    return downloads;
  }

  // A source's lists can be public while its packages need credentials that only root can read.
  absl::Status DownloadArchives() override {
    for (;;) {
      absl::Status status = RunTool(Commands().back(), tool_);
      if (!absl::IsUnavailable(status) || WasInterrupted()) return status;
      std::vector<AptDownload> failed =
          AptDownloads(Commands().back(), tool_).value_or(std::vector<AptDownload>());
      std::erase_if(failed, [](const AptDownload& each) {
        return access(each.local_path.c_str(), R_OK) == 0;
      });
      if (!DropAptSources(Apt({}), Join(work_, "lists"), failed, tool_) || !ResolvePackages().ok())
        return status;
      Say("  warning: a source does not serve its packages; using the other sources' versions, "
          "which may lack its security updates");
    }
  }

  absl::Status FindPackages() {
    const absl::StatusOr<Strings> packages =
        AptPackagesWith(download_.libraries, download_.any_version, Apt({}), work_, tool_);
    if (!packages.ok()) return packages.status();
    download_.specifications = *packages;
    Say(Cat("  the repositories have it in ", NameSome(*packages)));
    return absl::OkStatus();
  }

  Strings Apt(const Strings& arguments) const {
    return Strings{"apt-get",
                   "-c",
                   Join(work_, "apt.conf"),
                   "-o",
                   "Dir::State::Lists=" + Join(work_, "lists"),
                   "-o",
                   "Dir::Cache=" + work_,
                   "-o",
                   "Dir::Cache::Archives=" + archives_,
                   "-o",
                   "Debug::NoLocking=1"} +
           arguments;
  }

  absl::Status Unpack(const std::string& archive, const std::string& folder) override {
    return RunTool({"dpkg-deb", "-x", archive, folder}, tool_);
  }
};

class RpmDownload : public SystemDownload {
 public:
  RpmDownload(FixRule begun, Download what, const Map& map)
      : SystemDownload(std::move(begun), std::move(what), map) {}

  Command Commands() const override {
    return {BuildRpmDownloadCommand(download_.specifications, archives_)};
  }

  absl::StatusOr<std::string> Rehearse() override {
    std::error_code error;  // dnf reports it
    std::filesystem::create_directories(archives_, error);
    absl::StatusOr<std::vector<RpmPackage>> packages =
        ResolveRpmPackages(download_.specifications, archives_, tool_);
    if (!packages.ok()) return packages.status();
    packages_ = *std::move(packages);
    uint64_t total_bytes = 0;
    for (const RpmPackage& package : packages_) total_bytes += package.bytes;
    return SizeInWords(packages_.size(), total_bytes);
  }

 private:
  absl::Status DownloadArchives() override {
    const absl::Status status = RunTool(Commands().back(), tool_);
    return absl::IsUnavailable(status) ? absl::UnavailableError("dnf cannot download the packages")
                                       : status;
  }

  absl::Status Unpack(const std::string& archive, const std::string& folder) override {
    const std::string tarball = Join(work_, "one.tgz");
    const auto package = std::ranges::find(packages_, Basename(archive), &RpmPackage::file_name);
    absl::Status status = VerifyRpm(
        archive, package != packages_.end() ? *package : RpmPackage{Cat(Basename(archive))},
        Join(work_, "keys"), tool_);
    if (status.ok())
      status = RunTool({"rpm2archive", "-"},
                       {.input = archive, .output = tarball, .ends_with_us = true});
    if (status.ok())
      status = RunTool({"tar", "--no-same-owner", "-xzf", tarball, "-C", folder}, tool_);
    rule.packages.push_back(
        OutputOf({"rpm", "-qp", "--nosignature", "--qf",
                  "%{NAME} %{VERSION}-%{RELEASE} SHA256:%{SHA256HEADER}", archive})
            .value_or(archive));
    return status;
  }

  std::vector<RpmPackage> packages_;
};

// Conda relocates the paths in its packages, so they need no file redirection.
class CondaDownload : public DownloadStep {
 public:
  CondaDownload(FixRule begun, Download what, const Map& map)
      : DownloadStep(std::move(begun), std::move(what), map, "from conda-forge") {
    // Its files must not be the cache's, nor may it show as one of the user's environments.
    tool_.variables = {{EnvEdit::kSet, "CONDA_ALWAYS_COPY", "true"},
                       {EnvEdit::kSet, "MAMBA_ALWAYS_COPY", "true"},
                       {EnvEdit::kSet, "CONDA_REGISTER_ENVS", "false"},
                       {EnvEdit::kSet, "MAMBA_REGISTER_ENVS", "false"}};
  }

  Command Commands() const override {
    return {Strings{download_.program, "create", "-y", "-p", root_, "--override-channels", "-c",
                    "conda-forge"} +
            download_.specifications};
  }

  absl::StatusOr<std::string> Rehearse() override {
    const absl::StatusOr<std::string> output =
        OutputOf(Commands().front() + Strings{"--dry-run", "--json"}, tool_);
    if (!output.ok()) return output.status();
    const CondaTransaction transaction = ParseCondaTransaction(*output);
    rule.packages = transaction.linked;
    return SizeInWords(rule.packages.size(), transaction.bytes);
  }

  absl::Status Apply() override {
    const ScopedCondaRegistration registration(root_);
    absl::Status status = RunTools(Commands(), tool_);
    if (status.ok()) status = Seal();
    rule.directories = {Join(root_, "lib")};
    return status;
  }
};

// For a user whose only conda tool is pixi: a workspace of its own in the entry.
class PixiDownload : public DownloadStep {
 public:
  PixiDownload(FixRule begun, Download what, const Map& map)
      : DownloadStep(std::move(begun), std::move(what), map, "from conda-forge") {}

  Command Commands() const override {
    return {{"pixi", "init", "--channel", "conda-forge", root_},
            Strings{"pixi", "add", "--manifest-path", Join(root_, "pixi.toml")} +
                download_.specifications};
  }

  absl::Status Apply() override {
    // Its files must not be hard links into the user's cache, since they are sealed.
    const std::string cache = Join(rule.entry, "cache");
    tool_.variables = {{EnvEdit::kSet, "PIXI_CACHE_DIR", cache}};
    absl::Status status = RunTools(Commands(), tool_);
    std::error_code ignored;
    std::filesystem::remove_all(cache, ignored);
    if (status.ok()) status = Seal();
    const std::string prefix = Join(root_, ".pixi/envs/default");
    FileSystem fs;
    const PackageRecords records({}, {prefix}, fs);
    for (const Package& each : records.all())
      rule.packages.push_back(Cat(each.name, " ", each.version));
    rule.directories = {Join(prefix, "lib")};
    return status;
  }
};

class WheelDownload : public DownloadStep {
 public:
  WheelDownload(FixRule begun, Download what, const Map& map)
      : DownloadStep(std::move(begun), std::move(what), map, "as wheels") {
    tool_.variables = {{EnvEdit::kSet, "UV_LINK_MODE", "copy"}};
  }

  Command Commands() const override {
    return {static_cast<const WheelInstaller&>(*download_.installer)
                .Unpack(download_.specifications, root_)};
  }

  absl::Status Apply() override {
    const absl::Status status = RunTools(Commands(), tool_);
    FileSystem fs;
    const PackageRecords records({root_}, {}, fs);
    for (const Package& each : records.all()) {
      // The archive is gone, but its RECORD has the checksum of every file.
      const std::string sum =
          OutputOf({"sha256sum"}, {.input = Join(each.record, "RECORD")}).value_or("");
      rule.packages.push_back(
          Cat(each.name, " ", each.version, " RECORD-SHA256:", Before(sum, " ")));
    }
    return status.ok() ? Seal() : status;
  }
};

// A cache gets cleaned.
class CacheCopy : public DownloadStep {
 public:
  CacheCopy(FixRule begun, Download what, const Map& map)
      : DownloadStep(std::move(begun), std::move(what), map, "from conda's package cache") {}

  Command Commands() const override {
    Command command = {{"mkdir", root_}};
    for (const std::string& package : download_.specifications)
      command.push_back({"cp", "-RP", Join(package, "lib"), root_});
    return command;
  }

  absl::Status Apply() override {
    for (const std::string& package : download_.specifications)
      rule.packages.emplace_back(Basename(package));
    const absl::Status status = RunTools(Commands(), tool_);
    return status.ok() ? Seal() : status;
  }
};

}  // namespace

StepPointer StepToDownload(FixRule rule, Download download, const Map& map) {
  switch (download.source) {
    case Download::kDebian:
      return std::make_unique<DebianDownload>(std::move(rule), std::move(download), map);
    case Download::kRpm:
      return std::make_unique<RpmDownload>(std::move(rule), std::move(download), map);
    case Download::kConda:
      return std::make_unique<CondaDownload>(std::move(rule), std::move(download), map);
    case Download::kCondaCache:
      return std::make_unique<CacheCopy>(std::move(rule), std::move(download), map);
    case Download::kPixi:
      return std::make_unique<PixiDownload>(std::move(rule), std::move(download), map);
    case Download::kWheels:
      return std::make_unique<WheelDownload>(std::move(rule), std::move(download), map);
  }
  return nullptr;
}

}  // namespace dlmend
