// What apt-file does, for a machine that lacks it. apt fetches the lists and checks their
// signatures.
#include "resolver/fix/apt_contents.h"

#include <filesystem>

#include "resolver/base/host.h"
#include "resolver/base/text.h"
#include "resolver/remedies/downloads.h"

namespace dlmend {
namespace {

// Debian has a list for each component, and Ubuntu one for all.
constexpr std::string_view kContentsOnly = R"conf(#clear Acquire::IndexTargets;
Acquire::IndexTargets::deb {
  OfComponent {
    MetaKey "$(COMPONENT)/Contents-$(NATIVE_ARCHITECTURE)"; flatMetaKey "Contents-$(NATIVE_ARCHITECTURE)";
    ShortDescription "Contents"; Description "Contents"; flatDescription "Contents";
    KeepCompressed "true"; KeepCompressedAs "gz";
  };
  OfSuite {
    MetaKey "Contents-$(NATIVE_ARCHITECTURE)"; ShortDescription "Contents"; Description "Contents";
    KeepCompressed "true"; KeepCompressedAs "gz";
  };
};
quiet::NoStatistic "true";
)conf";

// A line is PATH SECTION/PACKAGE,... Only a file that ld.so would find counts.
std::string PackageWith(const std::string& library, bool any_version, const std::string& lines) {
  const std::string multiarch = WithArch("lib/{arch}-linux-gnu");
  const Strings folders = {"lib", "usr/lib", multiarch, "usr/" + multiarch};
  std::string best_name;
  std::string best;
  for (const std::string& line : Split(lines, '\n')) {
    const std::string path(line.substr(0, line.find_first_of(" \t")));
    const std::string name(Basename(path));
    const LibraryName parts(name);
    const bool fits = any_version ? parts.stem == library && parts.is_regular() : name == library;
    const std::string package(Basename(Before(Trim(line.substr(path.size())), ",")));
    if (!fits || !std::ranges::contains(folders, Dirname(path)) || !IsPlainName(package)) continue;
    if (best.empty() ||
        (!parts.version.empty() && (best_name == library || IsNewer(name, best_name))))
      std::tie(best_name, best) = std::pair(name, package);
  }
  return best;
}

}  // namespace

absl::StatusOr<Strings> AptPackagesWith(const Strings& libraries, bool any_version,
                                        const Strings& apt, const std::string& work,
                                        const ToolOptions& options) {
  // Apart from the lists of packages, since apt drops all of a suite's files if one fails.
  const std::string lists = Join(work, "contents");
  std::error_code apt_will_say;
  std::filesystem::create_directories(Join(lists, "partial"), apt_will_say);
  absl::Status status = ReplaceFile(lists + ".conf", kContentsOnly);
  if (status.ok())
    status = RunTool(
        apt + Strings{"-c", lists + ".conf", "-o", "Dir::State::Lists=" + lists, "update", "-qq"},
        options);
  if (absl::IsDeadlineExceeded(status) || WasInterrupted()) return status;

  Strings search = {"zgrep", "-hF"};
  for (const std::string& library : libraries) search.insert(search.end(), {"-e", "/" + library});
  search.emplace_back("/dev/null");
  FileSystem fs;
  for (const std::string& name : fs.List(lists)) {
    if (name.contains("Contents-")) search.push_back(Join(lists, name));
  }
  const std::string lines = OutputOf(search, options).value_or("");  // it fails if nothing matches
  Strings packages;
  for (const std::string& library : libraries) {
    const std::string package = PackageWith(library, any_version, lines);
    if (package.empty())
      return absl::NotFoundError(Cat("no list of the repositories' files has ", library));
    AddOnce(packages, package);
  }
  return packages;
}

}  // namespace dlmend
