// A load, and the files that it comes to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "resolver/base/strings.h"
#include "resolver/ldso/process.h"

namespace dlmend {

struct Load {
  // What is opened: one name for a dlopen, many for a bridge, or a program and its preloads.
  Strings names;
  bool is_program = false;

  // The caller's own directories: an RPATH with all that it inherits, or a RUNPATH.
  Strings caller_directories;
  bool caller_has_runpath = false;
  // dlopen's caller does not pass its RPATH on to what it loads. A bridge does.
  bool rpath_is_inherited = false;

  std::optional<Strings> library_path;  // to try in place of the process's
  Strings extra_scope;                  // loaded objects that join the load, last
  std::string known_missing;            // a name that glibc is known not to have found
};

// Why glibc takes a file.
enum class Rule { kPath, kLoaded, kRpath, kLibraryPath, kRunpath, kCache, kDefault, kChosen };
std::string_view RuleName(Rule rule);

inline constexpr int kNoMember = -1;

struct Member {
  std::string name;  // as it was first asked for
  std::string path;  // empty if nothing was found
  Rule rule = Rule::kPath;
  const LibraryFile* file = nullptr;
  bool loaded = false;
  absl::Status problem;    // NotFound, or what is wrong with the file that came first
  int parent = kNoMember;  // who first asked for it
  std::vector<int> needs;
  Strings other_paths;  // how it was found again, under other names
  Strings rpath;        // expanded
  Strings runpath;

  const ElfFile* elf() const { return problem.ok() && file != nullptr ? file->elf.get() : nullptr; }
  bool is_new() const { return problem.ok() && !loaded; }
};

struct Closure {
  std::vector<Member> members;  // breadth first, which is glibc's order of symbol lookup
  absl::flat_hash_map<std::string, int> by_name;
  bool too_large = false;

  int Find(std::string_view name) const {
    const auto found = by_name.find(ForAbseil(name));
    return found != by_name.end() ? found->second : kNoMember;
  }
  int FirstProblem() const {
    for (size_t i = 0; i < members.size(); ++i) {
      if (!members[i].problem.ok()) return static_cast<int>(i);
    }
    return kNoMember;
  }
  bool HasSameFilesAs(const Closure& other) const {
    return std::ranges::equal(members, other.members, {}, &Member::file, &Member::file);
  }
};

}  // namespace dlmend
