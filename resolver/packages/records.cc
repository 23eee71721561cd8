#include "resolver/packages/records.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"

namespace dlmend {
namespace {

// PyTorch's RECORD has 1.2 MB, and conda's record of Boost's headers 7 MB.
constexpr size_t kLargestRecord = size_t{32} << 20;
constexpr size_t kMostRecordBytes = size_t{256} << 20;
constexpr size_t kLongestHeaders = size_t{1} << 20;
constexpr size_t kRecordHead = size_t{16} << 10;

// NAME-VERSION.dist-info
std::optional<Package> WheelNamed(std::string_view entry) {
  constexpr std::string_view kEnding = ".dist-info";
  if (!entry.ends_with(kEnding)) return std::nullopt;
  entry.remove_suffix(kEnding.size());
  const size_t dash = entry.rfind('-');
  Package wheel{Installer::kPip, NormalName(entry.substr(0, dash)), Cat(entry.substr(dash + 1))};
  if (dash == std::string_view::npos || wheel.name.empty() || !IsVersion(wheel.version))
    return std::nullopt;
  return wheel;
}

// NAME-VERSION-BUILD.json
std::optional<Package> CondaPackageNamed(std::string_view entry) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._-+!").contains(c);
  };
  Strings parts = Split(entry, '-');
  if (!entry.ends_with(".json") || parts.size() < 3 || parts[0].empty() ||
      !std::ranges::all_of(entry, is_plain)) {
    return std::nullopt;
  }
  return Package{.installer = Installer::kConda,
                 .name = absl::StrJoin(parts.begin(), parts.end() - 2, "-"),
                 .version = parts[parts.size() - 2],
                 .build = Cat(Before(parts.back(), ".json"))};
}

// Most files lie in a folder, or have a name, that begins as their package's name does.
bool LooksLikeItsFile(const Package& package, std::string_view relative) {
  return Lower(relative).contains(
      std::string_view(package.name).substr(0, package.name.find_first_of("-_")));
}

}  // namespace

PackageRecords::PackageRecords(const Strings& sites, const Strings& conda_prefixes, FileSystem& fs)
    : fs_(fs) {
  Strings seen;
  const auto add = [&](const std::string& root, const std::string& folder, auto named) {
    if (std::ranges::contains(seen, folder)) return;
    seen.push_back(folder);
    for (const std::string& entry : fs.List(folder)) {
      if (std::optional<Package> package = named(entry)) {
        package->root = root;
        package->record = Join(folder, entry);
        packages_.push_back(std::move(*package));
      }
    }
  };
  for (const std::string& prefix : conda_prefixes) {
    add(fs.Real(prefix), Join(fs.Real(prefix), "conda-meta"), CondaPackageNamed);
  }
  for (const std::string& site : sites) add(fs.Real(site), fs.Real(site), WheelNamed);
}

// Not FileSystem::ReadFile: one buffer for all is several times as fast. It stops early if `until`
// is near the start. The result lasts until the next call.
std::string_view PackageRecords::Read(const std::string& path, std::string_view until) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return "";
  const absl::Cleanup close_it = [fd] { close(fd); };
  struct stat status{};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const auto read_up_to = [&](size_t size) {
    if (size > kLargestRecord || bytes_read_ + size > kMostRecordBytes) return std::string_view();
    bytes_read_ += size;
    if (buffer_.size() < size) buffer_.resize(size);
    const std::string_view bytes(buffer_.data(),
                                 std::max<ssize_t>(pread(fd, buffer_.data(), size, 0), 0));
    return bytes.substr(ByteOrderMarkOf(bytes).size());
  };
  const auto size = static_cast<size_t>(status.st_size);
  if (!until.empty() && size > kRecordHead) {
    if (const std::string_view head = read_up_to(kRecordHead); head.contains(until)) return head;
  }
  return read_up_to(size);
}

Strings PackageRecords::PathsIn(const Package& package, std::string_view part) {
  return package.installer == Installer::kPip
             ? PathsInRecord(Read(Join(package.record, "RECORD")), part)
             : PathsInCondaRecord(Read(package.record), part);
}

const Strings& PackageRecords::LibrariesOf(const Package& package) {
  const auto [entry, is_new] = libraries_.try_emplace(&package);
  if (is_new) entry->second = PathsIn(package, ".so");
  return entry->second;
}

const Package* PackageRecords::Find(Installer installer, std::string_view name) const {
  const auto found = std::ranges::find_if(packages_, [&](const Package& package) {
    return package.installer == installer && package.name == name;
  });
  return found != packages_.end() ? &*found : nullptr;
}

std::vector<const Package*> PackageRecords::Owners(Installer installer, const std::string& path) {
  // A link is listed under its own name, and may lead into a cache.
  const std::string file = Join(fs_.Real(Dirname(path)), Basename(path));
  const bool is_library = Basename(file).contains(".so");
  std::vector<const Package*> owners;
  for (const bool likely : {true, false}) {
    for (const Package& package : packages_) {
      if (package.installer != installer || file == package.root || !IsBelow(file, package.root))
        continue;
      const std::string_view relative = std::string_view(file).substr(package.root.size() + 1);
      if (LooksLikeItsFile(package, relative) != likely) continue;
      if (is_library ? std::ranges::contains(LibrariesOf(package), relative)
                     : std::ranges::contains(PathsIn(package, relative), relative)) {
        owners.push_back(&package);
      }
    }
    if (!owners.empty()) break;
  }
  return owners;
}

const Package* PackageRecords::OwnerOf(const std::string& path) {
  const auto [entry, is_new] = owners_.try_emplace(path);
  if (is_new) entry->second = FindOwner(path);
  return entry->second;
}

const Package* PackageRecords::FindOwner(const std::string& path) {
  if (!IsAbsolute(path)) return nullptr;
  const std::vector<const Package*> wheels = WheelsWith(path);
  if (!wheels.empty() && Trim(Read(Join(wheels[0]->record, "INSTALLER"))) != "conda")
    return wheels[0];
  const std::vector<const Package*> conda = Owners(Installer::kConda, path);
  return !conda.empty() ? conda[0] : nullptr;
}

std::vector<const Package*> PackageRecords::WheelsWith(const std::string& path) {
  return Owners(Installer::kPip, path);
}

std::vector<PackageRecords::Listed> PackageRecords::Libraries(std::string_view part) {
  std::vector<Listed> listed;
  for (const Package& package : packages_) {
    for (const std::string& path : LibrariesOf(package)) {
      if (path.contains(part))
        listed.push_back({&package, fs_.Tidy(IsAbsolute(path) ? path : Join(package.root, path))});
    }
  }
  return listed;
}

std::vector<PackageRecords::Listed> PackageRecords::VersionsOf(std::string_view library) {
  const std::string_view stem = LibraryName(library).stem;
  std::vector<Listed> listed = Libraries(stem);
  std::erase_if(listed,
                [&](const Listed& each) { return LibraryName(Basename(each.path)).stem != stem; });
  return listed;
}

bool PackageRecords::IsFromAnIndex(const Package& package) {
  return package.installer != Installer::kPip ||
         !fs_.IsFile(Join(package.record, "direct_url.json"));
}

Metadata PackageRecords::MetadataOf(const Package& wheel, std::string_view only) {
  if (wheel.installer != Installer::kPip) return {};
  const auto [entry, is_new] = headers_.try_emplace(&wheel);
  if (is_new) {
    const std::string_view text = Read(Join(wheel.record, "METADATA"), "\n\n");
    const std::string_view headers = Before(Before(text, "\n\n"), "\n\r\n");
    if (headers.size() <= kLongestHeaders) entry->second = headers;
  }
  return ParseMetadata(entry->second, only);
}

std::vector<Requirement> PackageRecords::RequirementsOf(const Package& wheel) {
  constexpr size_t kMostFollowed = 1024;
  const std::string& python = PythonOf(wheel);
  std::vector<Requirement> all = MetadataOf(wheel).requirements;
  std::erase_if(all, [&](const Requirement& each) { return !each.Applies(python); });
  Strings followed;
  for (size_t i = 0; i < std::min(all.size(), kMostFollowed); ++i) {
    const Package* required = all[i].extras.empty() ? nullptr : Find(Installer::kPip, all[i].name);
    if (required == nullptr || !AddOnce(followed, all[i].name + all[i].extras)) continue;
    const Strings extras = Split(Before(After(all[i].extras, "["), "]"), ',');
    for (const Requirement& each : MetadataOf(*required).requirements) {
      const auto has_it = [&](const std::string& extra) { return each.Applies(python, extra); };
      if (!each.Applies(python) && std::ranges::any_of(extras, has_it)) all.push_back(each);
    }
  }
  return all;
}

const std::string& PackageRecords::PythonOf(const Package& wheel) {
  const auto [entry, is_new] = pythons_.try_emplace(wheel.root, PythonOfSite(wheel.root));
  if (!is_new) return entry->second;
  const Package* condas = Find(Installer::kConda, "python");
  const std::string_view config = Read(Join(wheel.root, "../../../pyvenv.cfg"));
  const std::string_view stated =
      condas != nullptr ? condas->version : Trim(After(After(config, "\nversion"), "="));
  const Strings numbers = Split(stated.substr(0, stated.find_first_not_of("0123456789.")), '.');
  if (numbers.size() >= 3 && Cat(numbers[0], ".", numbers[1]) == entry->second)
    Append(entry->second, ".", numbers[2]);
  return entry->second;
}

bool PackageRecords::IsChanged(const Package& wheel, const std::string& path) {
  const std::string file = Join(fs_.Real(Dirname(path)), Basename(path));
  struct stat status{};
  if (file == wheel.root || !IsBelow(file, wheel.root) || stat(file.c_str(), &status) != 0)
    return false;
  const auto size =
      SizeInRecord(Read(Join(wheel.record, "RECORD")), file.substr(wheel.root.size() + 1));
  return size && *size != static_cast<size_t>(status.st_size);
}

bool PackageRecords::IsPure(const Package& wheel) {
  return Trim(Before(After(Read(Join(wheel.record, "WHEEL")), "Tag:"), "\n")).ends_with("-any");
}

const Strings& PackageRecords::DependsOf(const Package& conda_package) {
  const auto [entry, is_new] = depends_.try_emplace(&conda_package);
  // The files follow, and may take megabytes.
  if (is_new && conda_package.installer == Installer::kConda)
    entry->second = ParseCondaDepends(Read(conda_package.record, "\"depends\""));
  return entry->second;
}

std::string PackageRecords::ChannelOf(const Package& conda_package) {
  const std::string channel =
      AddressInCondaRecord(Read(conda_package.record, "\"depends\""), "channel");
  const std::string_view last = Basename(channel);
  return last == "noarch" || last.starts_with("linux-") ? Cat(Dirname(channel)) : channel;
}

std::string PackageRecords::UrlOf(const Package& conda_package) {
  const std::string url = AddressInCondaRecord(Read(conda_package.record), "url");
  return url.contains("://") && Basename(url).starts_with(conda_package.name + "-") ? url : "";
}

std::string PythonOfSite(std::string_view site) {
  const size_t at = site.rfind("/python3.");
  if (at == std::string_view::npos) return "3";
  site.remove_prefix(at + std::string_view("/python").size());
  return std::string(site.substr(0, site.find_first_not_of("0123456789.")));
}

}  // namespace dlmend
