#include "resolver/base/file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr int kMaxLinks = 40;  // the kernel's limit
// A directory with more entries than fit here costs more to read than to probe.
constexpr size_t kSmallDirectoryBytes = 8192;

}  // namespace

std::string FileSystem::Absolute(std::string_view path) {
  if (IsAbsolute(path)) return std::string(path);
  if (working_directory_.empty()) {
    char buffer[PATH_MAX];
    working_directory_ = getcwd(buffer, sizeof buffer) != nullptr ? buffer : "/proc/self/cwd";
  }
  return Join(working_directory_, path);
}

std::string FileSystem::Real(std::string_view path) {
  const Node& node = Resolve(path);
  return node.real.empty() ? Clean(Absolute(path)) : node.real;
}

std::string FileSystem::Tidy(std::string_view path) {
  std::string clean = Clean(Absolute(path));
  if (clean.ends_with("/..")) return Real(clean);
  const size_t last = clean.rfind("/../");
  if (last == std::string::npos) return clean;
  return Join(Real(clean.substr(0, last + 3)), clean.substr(last + 4));
}

const FileSystem::Node& FileSystem::Resolve(const std::string& path, int links) {
  if (const auto known = nodes_.find(path); known != nodes_.end()) return known->second;
  Node node = links > kMaxLinks || path.size() >= PATH_MAX ? Node{} : Inspect(path, links);
  return nodes_.try_emplace(path, std::move(node)).first->second;
}

FileSystem::Node FileSystem::Inspect(const std::string& path, int links) {
  static const Node kAboveRoot{Kind::kDirectory, "/", {}};
  const Node& parent = path == "/" ? kAboveRoot : Resolve(std::string(Dirname(path)), links);
  if (parent.kind != Kind::kDirectory) {
    return {parent.kind == Kind::kDenied ? Kind::kDenied : Kind::kMissing};
  }
  const auto by_way_of_parent = [&](const std::string& other, int links_then) {
    Node node = Resolve(other, links_then);
    for (const std::string& open : parent.world_writable) AddOnce(node.world_writable, open);
    return node;
  };
  const std::string_view name = Basename(path);
  if (name == "..") return by_way_of_parent(std::string(Dirname(parent.real)), links);
  const std::string real = Join(parent.real, name);
  if (real != path) return by_way_of_parent(real, links);

  const auto listed = listings_.find(parent.real);
  if (path != "/" && listed != listings_.end() && listed->second.whole &&
      !HasEntry(parent.real, name)) {
    return {};
  }
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return {errno == EACCES ? Kind::kDenied : Kind::kMissing};
  if (S_ISLNK(status.st_mode)) {
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(readlink(path.c_str(), target.data(), target.size()), 0));
    if (target.empty()) return {};
    return by_way_of_parent(Clean(IsAbsolute(target) ? target : Join(parent.real, target)),
                            links + 1);
  }
  const bool directory = S_ISDIR(status.st_mode);
  Node node{directory ? Kind::kDirectory : Kind::kOther, path, parent.world_writable, status.st_uid,
            status.st_mode};
  if (S_ISREG(status.st_mode)) node.kind = Kind::kFile;
  if ((status.st_mode & S_IWOTH) != 0 && !(directory && (status.st_mode & S_ISVTX) != 0)) {
    node.world_writable.push_back(path);
  }
  return node;
}

const FileSystem::Listing& FileSystem::Read(const std::string& directory, bool to_the_end) {
  auto [entry, is_new] = listings_.try_emplace(directory);
  Listing& listing = entry->second;
  if (listing.whole || listing.gave_up || (!is_new && !to_the_end)) return listing;

  const int fd = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) {
    listing.gave_up = errno != ENOENT && errno != ENOTDIR;
    listing.whole = !listing.gave_up;
    return listing;
  }
  const absl::Cleanup close_it = [fd] { close(fd); };
  alignas(dirent64) char batch[kSmallDirectoryBytes];
  for (size_t total = 0;;) {
    const long size = syscall(SYS_getdents64, fd, batch, sizeof batch);
    listing.whole = size == 0;
    listing.gave_up = size < 0;
    if (size <= 0) break;
    total += static_cast<size_t>(size);
    if (!to_the_end && total + sizeof(dirent64) > sizeof batch) break;
    for (long at = 0; at < size;) {
      uint16_t length = 0;
      std::memcpy(&length, batch + at + offsetof(dirent64, d_reclen), sizeof length);
      const std::string_view name = batch + at + offsetof(dirent64, d_name);
      if (name != "." && name != "..") listing.names.emplace_back(name);
      at += length;
    }
  }
  if (!listing.whole) listing.names.clear();
  std::sort(listing.names.begin(), listing.names.end());
  return listing;
}

bool FileSystem::HasEntry(const std::string& directory, std::string_view name) {
  const Listing& listing = Read(directory, /*to_the_end=*/false);
  if (listing.whole) return std::binary_search(listing.names.begin(), listing.names.end(), name);
  auto [entry, is_new] = entries_.try_emplace(Join(directory, name));
  struct stat status{};
  if (is_new) entry->second = lstat(entry->first.c_str(), &status) == 0;
  return entry->second;
}

Strings FileSystem::OrderDirectories(const Strings& files) {
  Strings directories;
  for (const std::string& file : files) AddOnce(directories, Dirname(file));
  // A depth-first topological sort: before a directory go those whose files it would hide.
  Strings order;
  absl::flat_hash_set<std::string> visited;
  const auto place = [&](const auto& recurse, const std::string& directory) -> void {
    if (!visited.insert(directory).second) return;
    for (const std::string& file : files) {
      if (Dirname(file) != directory && HasEntry(directory, Basename(file))) {
        recurse(recurse, std::string(Dirname(file)));
      }
    }
    order.push_back(directory);
  };
  for (const std::string& directory : directories) place(place, directory);
  return order;
}

const Strings& FileSystem::List(const std::string& directory) {
  return Read(directory, /*to_the_end=*/true).names;
}

Strings FileSystem::List(const std::string& directory, std::string_view prefix) {
  const Node& node = Resolve(directory);
  if (node.kind != Kind::kDirectory) return {};
  const Strings& all =
      List(listings_.contains(directory) && listings_[directory].whole ? directory : node.real);
  const auto first = std::ranges::lower_bound(all, prefix, std::less<>());
  return {first, std::find_if_not(first, all.end(), [&](const std::string& name) {
            return name.starts_with(prefix);
          })};
}

Strings FileSystem::FindDirectories(const std::string& root, std::string_view pattern,
                                    size_t limit) {
  if (!IsDirectory(root)) return {};
  const std::string_view whole = pattern;
  Strings found = {root};
  while (!pattern.empty() && !found.empty()) {
    const std::string part(Before(pattern, "/"));
    pattern = After(pattern, "/");
    if (part.empty() || part == ".") continue;
    Strings next;
    for (const std::string& directory : found) {
      Strings names = {part};
      if (IsPattern(part)) {
        names = List(directory);
        std::erase_if(names, [&](const std::string& name) {
          return (name[0] == '.' && part[0] != '.') || !Matches(part, name);
        });
        std::sort(names.begin(), names.end(), IsNewer);
        if (Read(directory, /*to_the_end=*/true).gave_up) AddOnce(denied_, directory);
      }
      for (const std::string& name : names) {
        const Kind kind = Resolve(Join(directory, name)).kind;
        if (kind == Kind::kDirectory) next.push_back(Join(directory, name));
        if (kind == Kind::kDenied) AddOnce(denied_, directory);
        if (next.size() > limit) break;
      }
      if (next.size() <= limit) continue;
      next.pop_back();
      AddOnce(cut_short_, Clean(Join(root, whole)));
      break;
    }
    found = std::move(next);
  }
  return found;
}

absl::StatusOr<std::string> FileSystem::ReadFile(const std::string& path, size_t limit) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return absl::NotFoundError(std::strerror(errno));
  const absl::Cleanup close_it = [fd] { close(fd); };
  struct stat status{};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
    return absl::InvalidArgumentError("not a regular file");
  }
  std::string bytes;
  char chunk[16384];
  for (ssize_t size = 0; (size = read(fd, chunk, sizeof chunk)) != 0;) {
    if (size < 0) return absl::DataLossError(std::strerror(errno));
    bytes.append(chunk, static_cast<size_t>(size));
    if (bytes.size() > limit) {
      return absl::OutOfRangeError(Cat("larger than the limit of ", limit >> 10, " KiB"));
    }
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return bytes;
}

absl::Status ReplaceFile(const std::string& path, std::string_view bytes) {
  std::string name = Join(Dirname(path), Cat(".", Basename(path), ".XXXXXX"));
  const int fd = mkostemp(name.data(), O_CLOEXEC);
  if (fd < 0) return absl::InternalError(Cat("cannot write ", path, ": ", std::strerror(errno)));
  for (ssize_t size = 0; !bytes.empty() && (size = write(fd, bytes.data(), bytes.size())) > 0;) {
    bytes.remove_prefix(static_cast<size_t>(size));
  }
  // Whatever the umask: an administrator's file is for everyone who may enter its folder.
  bool written = bytes.empty() && fchmod(fd, 0644) == 0 && fsync(fd) == 0;
  written = close(fd) == 0 && written && rename(name.c_str(), path.c_str()) == 0;
  if (written) return absl::OkStatus();
  const int error = errno;
  unlink(name.c_str());
  return absl::InternalError(Cat("cannot write ", path, ": ", std::strerror(error)));
}

}  // namespace dlmend
