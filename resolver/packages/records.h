// The packages that pip and conda have installed. Names and versions come from the listing of a
// directory. A package's files are read when they are asked about, and a bad one reads as empty.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/base/file_system.h"
#include "resolver/packages/record_formats.h"

namespace dlmend {

enum class Installer { kPip, kConda };

struct Package {
  Installer installer = Installer::kPip;
  std::string name;
  std::string version;
  std::string root;    // what its paths are relative to: a site-packages, or a conda prefix
  std::string record;  // its .dist-info folder, or its file in conda-meta
  std::string build;   // conda's build string
};

class PackageRecords {
 public:
  PackageRecords(const Strings& sites, const Strings& conda_prefixes, FileSystem& fs);

  // The first of that name, as Python would import it.
  const Package* Find(Installer installer, std::string_view name) const;

  // Whose file this is; null if nobody lists it. Conda also leaves pip's kind of record.
  const Package* OwnerOf(const std::string& path);
  // Every wheel that lists the file: two that share a folder overwrite each other.
  std::vector<const Package*> WheelsWith(const std::string& path);

  struct Listed {
    const Package* package;
    std::string path;
  };
  // Every listed library whose path has `part`, whether or not it exists.
  std::vector<Listed> Libraries(std::string_view part = "");
  // The listed files that are some version of this library, whether or not they exist.
  std::vector<Listed> VersionsOf(std::string_view library);

  // False for a wheel from a folder or a URL. An index may have another's package of that name.
  bool IsFromAnIndex(const Package& package);

  // Of a wheel; see ParseMetadata.
  Metadata MetadataOf(const Package& wheel, std::string_view only = "");
  // Those that hold for its Python, and those of the extras that they ask of installed wheels.
  std::vector<Requirement> RequirementsOf(const Package& wheel);
  // As in "3.11.7", or with no third number if that is not known.
  const std::string& PythonOf(const Package& wheel);
  // Whether its record gives the file another size than it has.
  bool IsChanged(const Package& wheel, const std::string& path);
  // Whether it claims to serve every processor.
  bool IsPure(const Package& wheel);

  const Strings& DependsOf(const Package& conda_package);
  std::string ChannelOf(const Package& conda_package);
  std::string UrlOf(const Package& conda_package);

  const std::deque<Package>& all() const { return packages_; }

 private:
  std::string_view Read(const std::string& path, std::string_view until = "");
  Strings PathsIn(const Package& package, std::string_view part);
  const Strings& LibrariesOf(const Package& package);
  const Package* FindOwner(const std::string& path);
  std::vector<const Package*> Owners(Installer installer, const std::string& path);

  FileSystem& fs_;
  absl::node_hash_map<std::string, const Package*> owners_;
  std::deque<Package> packages_;
  absl::node_hash_map<const Package*, Strings> libraries_;
  absl::node_hash_map<const Package*, std::string> headers_;
  absl::node_hash_map<const Package*, Strings> depends_;
  absl::node_hash_map<std::string, std::string> pythons_;  // by site
  std::string buffer_;
  size_t bytes_read_ = 0;
};

// The Python version in a site's path, such as "3.11"; "3" if it has none.
std::string PythonOfSite(std::string_view site);

}  // namespace dlmend
