#include "resolver/cures/linux_distribution.h"

#include <algorithm>

#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/places/install_records.h"

namespace dlmend {
namespace {

constexpr size_t kLargestDpkgList = size_t{4} << 20;

// By "ID:VERSION_ID", then by ID. A later table overrides an earlier one.
const SystemFacts* SystemWithId(const PackageFacts& facts, const std::string& id,
                                const std::string& version) {
  for (const std::string& key : {Cat(id, ":", version), id}) {
    for (size_t i = facts.systems.size(); i-- > 0;) {
      const SystemFacts* system = &facts.systems[i];
      const bool matches = std::ranges::any_of(system->ids, [&](const std::string& pattern) {
        return pattern.contains(":") == key.contains(":") && Matches(pattern, key);
      });
      if (matches && !system->install.empty()) return system;
    }
  }
  return nullptr;
}

// A library's name comes from an ELF file, and apt and dnf read options and patterns in theirs.
bool IsPlainLibraryName(std::string_view library) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._+-").contains(c);
  };
  return library.contains(".so") && absl::ascii_isalnum(library.front()) &&
         absl::ascii_isalnum(library.back()) && std::ranges::all_of(library, is_plain);
}

}  // namespace

LinuxDistribution::LinuxDistribution(std::string_view os_release, const PackageFacts& facts)
    : everywhere_(facts.everywhere), table_(DebianTable::BuiltInText(), "") {
  const auto value = [&](std::string_view key) { return FindRecordValue(os_release, key); };
  const std::string id = Lower(value("ID"));
  const std::string version = value("VERSION_ID");
  title_ = Trim(Cat(Before(value("NAME"), " GNU"), " ", version));

  std::string release = version;
  facts_ = SystemWithId(facts, id, version);
  const SystemFacts* parent = nullptr;
  for (const std::string& like : Split(Lower(value("ID_LIKE")), ' ')) {
    if (parent == nullptr) parent = SystemWithId(facts, like, "");
  }
  // Editions with different package formats can share an ID, and then only ID_LIKE differs.
  if (facts_ == nullptr || (parent != nullptr && parent->debian_release.empty() == uses_apt())) {
    facts_ = parent;  // a derivative, which numbers its releases in its own way
    for (const char* key : {"VERSION_CODENAME", "DEBIAN_CODENAME", "UBUNTU_CODENAME"}) {
      if (!value(key).empty()) release = value(key);
    }
  }
  if (!uses_apt()) return;
  table_ = DebianTable(DebianTable::BuiltInText(), Lookup(facts_->debian_release, release));
  is_ahead_ = MatchesAny(facts_->ahead, release);
  is_borrowed_ = id != "debian" || version != table_.release();
}

std::string LinuxDistribution::SonameOf(const std::string& unversioned) const {
  std::string newest;
  for (const auto& [library, package] : table_.VersionsOf(unversioned)) {
    if (!package.empty() && (newest.empty() || IsNewer(library, newest))) newest = library;
  }
  return newest.empty() ? unversioned : newest;
}

bool LinuxDistribution::IsCommon(std::string_view library) const {
  return !table_.PackageOf(library).empty() || !table_.VersionsOf(library).empty() ||
         (facts_ != nullptr && !LookupLibrary(facts_->packages, library).empty());
}

LinuxDistribution::Answer LinuxDistribution::PackageFor(std::string_view library) const {
  if (facts_ == nullptr || !IsPlainLibraryName(library)) return {};
  if (std::string package = LookupLibrary(facts_->packages, library); !package.empty()) {
    return {Answer::kKnown, std::move(package), {}, Lookup(facts_->then, library)};
  }
  const std::string package = table_.PackageOf(library);
  const bool is_versioned = !LibraryName(library).version.empty();
  const bool is_everywhere = std::ranges::contains(everywhere_, library);
  if (!uses_apt()) {
    // An RPM provides its SONAMEs. The link without a version is only a file of a -devel package.
    if (package.ends_with("-dev")) return {Answer::kGuess, Join("/usr/lib64", library)};
    if (!is_versioned && package.empty()) return {};
    return {is_everywhere ? Answer::kKnown : Answer::kGuess, Cat(library, "()(64bit)")};
  }

  const std::vector<DebianTable::Entry> versions = table_.VersionsOf(library);
  Strings instead;
  for (const DebianTable::Entry& entry : versions) {
    if (!entry.package.empty()) instead.push_back(entry.library);
  }
  if (is_ahead_ && std::ranges::contains(facts_->dropped, library)) return {Answer::kNotInRelease};
  if (!package.empty()) {
    // Where Debian's releases differ, one that lies between them may have either version.
    const bool in_doubt = is_ahead_
                              ? !is_everywhere
                              : is_borrowed_ && is_versioned && instead.size() != versions.size();
    return {in_doubt ? Answer::kGuess : Answer::kKnown, package};
  }
  if (!is_versioned) return {};
  if (!is_borrowed_ && !versions.empty() && !(table_.is_inferred() && instead.empty())) {
    return {Answer::kNotInRelease, "", instead};
  }
  // libicuuc.so.72 is in libicu72, so libicuuc.so.74 is likely in libicu74.
  for (const auto& [other, its_package] : versions) {
    const std::string_view number = LibraryName(other).version;
    if (its_package.ends_with(number) && its_package != PolicyName(other)) {
      return {Answer::kGuess, Cat(its_package.substr(0, its_package.size() - number.size()),
                                  LibraryName(library).version)};
    }
  }
  return {Answer::kGuess, PolicyName(library)};
}

std::string LinuxDistribution::InstalledPath(const std::string& package,
                                             std::string_view library) const {
  if (!uses_apt()) return "";
  for (const char* suffix : {kHostMachine == EM_X86_64 ? ":amd64.list" : ":arm64.list", ".list"}) {
    const auto list =
        FileSystem::ReadFile(Cat("/var/lib/dpkg/info/", package, suffix), kLargestDpkgList);
    for (const std::string& path : Split(list.value_or(""), '\n')) {
      if (IsAbsolute(path) && Basename(path) == library) return path;
    }
  }
  return "";
}

Command LinuxDistribution::Search(std::string_view library) const {
  if (facts_ == nullptr || facts_->search.empty() || !IsPlainLibraryName(library)) return {};
  return {Split(Replace(facts_->search, "{library}", library), ' ')};
}

}  // namespace dlmend
