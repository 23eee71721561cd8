#include "resolver/fix/unpacked_tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"
#include "resolver/remedies/downloads.h"

namespace dlmend {
namespace {

namespace stdfs = std::filesystem;

template <typename Work>
absl::Status Guarded(Work work) {
  try {
    work();
  } catch (const stdfs::filesystem_error& error) {
    return absl::UnavailableError(Cat(error.path1().native(), ": ", error.code().message()));
  }
  return absl::OkStatus();
}

void MoveInto(const stdfs::path& from, const stdfs::path& to) {
  stdfs::permissions(from, stdfs::perms::owner_all, stdfs::perm_options::add);
  stdfs::create_directory(to);
  const std::vector<stdfs::directory_entry> entries(stdfs::directory_iterator(from), {});
  for (const stdfs::directory_entry& entry : entries) {
    const stdfs::path there = to / entry.path().filename();
    const stdfs::file_status kind = entry.symlink_status();
    const bool is_a_folder_there = stdfs::is_directory(stdfs::symlink_status(there));
    if (stdfs::is_directory(kind)) {
      if (!is_a_folder_there) stdfs::remove(there);
      MoveInto(entry.path(), there);
    } else if (!is_a_folder_there && (stdfs::is_regular_file(kind) || stdfs::is_symlink(kind))) {
      stdfs::rename(entry.path(), there);
    }
  }
  stdfs::remove_all(from);
}

std::vector<stdfs::directory_entry> ListTree(const std::string& root) {
  return {stdfs::recursive_directory_iterator(root), stdfs::recursive_directory_iterator()};
}

// Returns the target as an absolute path, without following further links.
std::string ReadLinkTarget(const stdfs::path& link) {
  return (link.parent_path() / stdfs::read_symlink(link)).lexically_normal();
}

// Whether `path` is below `root` without a link on the way, which could lead out of the entry.
bool IsInsideRoot(const std::string& path, const std::string& root) {
  return IsBelow(path, root) && stdfs::weakly_canonical(path).native() ==
                                    stdfs::canonical(root).native() + path.substr(root.size());
}

}  // namespace

absl::Status MergeTree(const std::string& from, const std::string& root) {
  return Guarded([&] { MoveInto(from, root); });
}

absl::Status SealTree(const std::string& root) {
  using stdfs::perms;
  return Guarded([&] {
    std::vector<stdfs::path> links;
    stdfs::permissions(root, static_cast<perms>(0755));
    for (const stdfs::directory_entry& entry : stdfs::recursive_directory_iterator(root)) {
      const stdfs::file_status status = entry.symlink_status();
      const bool runs =
          stdfs::is_directory(status) || (status.permissions() & perms::owner_exec) != perms::none;
      if (stdfs::is_symlink(status)) {
        links.push_back(entry.path());
      } else {
        stdfs::permissions(entry.path(), static_cast<perms>(runs ? 0755 : 0644));
      }
    }
    for (const stdfs::path& link : links) {
      const stdfs::path target = stdfs::read_symlink(link);
      const stdfs::path folder = link.parent_path().native().substr(root.size());
      const std::string in_system = (folder / target).lexically_normal();
      if (!IsAbsolute(in_system)) continue;
      std::error_code is_absent;
      const bool is_here = stdfs::exists(stdfs::symlink_status(root + in_system, is_absent));
      if (target.is_relative() && (is_here || !stdfs::exists(in_system, is_absent))) continue;
      stdfs::remove(link);
      stdfs::create_symlink(is_here ? root + in_system : in_system, link);
    }
  });
}

Strings LibraryFoldersIn(const std::string& root) {
  constexpr size_t kMostFolders = 64;
  Strings folders;
  Guarded([&] {
    for (const stdfs::directory_entry& entry : stdfs::recursive_directory_iterator(root)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("lib") && LibraryName(name).is_regular())
        AddOnce(folders, entry.path().parent_path().native());
    }
  }).IgnoreError();
  std::ranges::sort(folders, {}, [](const std::string& each) {
    return std::pair(std::ranges::count(each, '/'), each);
  });
  folders.resize(std::min(folders.size(), kMostFolders));
  return folders;
}

absl::Status RemoveHostLibraries(const std::string& root, const Map& map) {
  const PackageFacts facts = LoadPackageFacts(map);
  return Guarded([&] {
    // All are classified first, since a link is classified by its target.
    std::vector<stdfs::path> host_libraries;
    LibraryFiles files;
    for (const stdfs::directory_entry& entry : ListTree(root)) {
      const std::string name = entry.path().filename();
      if (!name.contains(".so") || stdfs::is_directory(entry.symlink_status())) continue;
      const ElfFile* elf = files.Open(entry.path()).elf.get();
      if (IsHostLibrary(map, facts, name, elf) ||
          (elf != nullptr && IsHostLibrary(map, facts, elf->soname(), nullptr)))
        host_libraries.push_back(entry.path());
    }
    for (const stdfs::path& path : host_libraries) stdfs::remove(path);
  });
}

absl::Status RelocateDirectories(const std::string& root,
                                 const std::vector<RelocationFacts>& relocations) {
  absl::Status status;
  status.Update(Guarded([&] {
    for (const auto& [name, file, text] : relocations) {
      const std::string old_path = Clean(Join(root, name));
      const std::string new_path = old_path + ".relocated";
      const std::string file_path = Clean(Join(root, file));
      if (!stdfs::is_directory(old_path) || !IsInsideRoot(old_path, root) ||
          !IsInsideRoot(file_path, root))
        continue;
      const std::string normal_path = stdfs::path(old_path).lexically_normal();
      for (const stdfs::directory_entry& entry : ListTree(root)) {
        const std::string target = entry.is_symlink() ? ReadLinkTarget(entry.path()) : "";
        if (!IsBelow(target, normal_path)) continue;
        stdfs::remove(entry.path());
        stdfs::create_symlink(new_path + target.substr(normal_path.size()), entry.path());
      }
      stdfs::rename(old_path, new_path);
      const mode_t previous_umask = umask(S_IWGRP | S_IWOTH);
      std::error_code error;  // ReplaceFile reports it
      stdfs::create_directories(Dirname(file_path), error);
      umask(previous_umask);
      status.Update(ReplaceFile(file_path, Replace(text, "{path}", new_path)));
    }
  }));
  return status;
}

}  // namespace dlmend
