// glibc names the first library that it missed, and never the file that was being loaded. Only that
// file tells what else is missing, so that one command can cure it all. This guesses widely;
// reconstruct.cc holds each guess against the error.
#include "resolver/pasted/suspects.h"

#include <algorithm>

#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/launch/inspection.h"
#include "resolver/launch/program.h"
#include "resolver/scan/walk.h"

namespace dlmend {
namespace {

constexpr size_t kLongestScript = size_t{64} << 10;
constexpr size_t kMostEntriesOfAWalk = 500'000;

Strings WordsBetween(std::string_view text, const char* separators) {
  return absl::StrSplit(ForAbseil(text), absl::ByAnyChar(separators), absl::SkipEmpty());
}

Strings LibrariesBelow(const std::string& directory) {
  return Walk(directory, {.most_entries = kMostEntriesOfAWalk}).files;
}

}  // namespace

Suspects::Suspects(Machine& machine, const LoggedFailure& seen) : machine_(machine), seen_(seen) {
  const std::string file = AtHome(seen.python_file);
  if (IsAbsolute(file) && machine.fs.IsDirectory(SiteOf(file))) caller_ = file;
  const PythonEnvironment environment =
      FindEnvironment(RequestFor(machine, Request::kDlopen, "", caller_).requester,
                      machine.map.python, machine.variables, machine.fs);
  for (const Strings& sites :
       {environment.python_path, environment.sites, environment.activated_sites}) {
    for (const std::string& site : sites) AddOnce(sites_, site);
  }
}

std::string Suspects::AtHome(const std::string& path) const {
  return path.starts_with("~/") ? Join(machine_.variables.Get("HOME"), path.substr(2)) : path;
}

Strings Suspects::Programs() {
  if (seen_.program.empty()) return {};
  FileSystem& fs = machine_.fs;
  const std::string named = FindOnPath(seen_.program, machine_.variables, fs);
  Strings programs = {ProgramBehind(named, machine_)};
  const std::string_view script = machine_.files.Open(named).mapping.bytes();
  if (!script.starts_with("#!")) return programs;
  const std::string folder(Dirname(fs.Real(named)));
  for (const std::string& word :
       WordsBetween(script.substr(0, kLongestScript), " \t\r\n\"'`(){};=")) {
    // What stands before a slash may be a variable that holds the script's own folder.
    for (const std::string& path :
         {word, Join(folder, Basename(word)), Cat(folder, "/", After(word, "/")),
          Cat(folder, "/../", After(word, "/"))}) {
      if (IsAbsolute(path) && fs.IsFile(path)) AddOnce(programs, fs.Tidy(path));
    }
  }
  return programs;
}

Strings Suspects::Mentioned() {
  Strings files;
  for (const std::string& name : seen_.mentioned) {
    if (name != seen_.error.object) files.push_back(AtHome(name));
  }
  return files;
}

Strings Suspects::OfMessage() {
  Strings files;
  for (const std::string& each : seen_.message != nullptr ? seen_.message->files : Strings()) {
    if (each.contains("{name}") && seen_.error.object.empty()) continue;
    const std::string pattern =
        Replace(WithArch(each), "{name}", EscapePattern(Basename(seen_.error.object)));
    for (const std::string& root : IsAbsolute(pattern) ? Strings{"/"} : sites_) {
      for (const std::string& directory : machine_.fs.FindDirectories(root, Dirname(pattern))) {
        for (const std::string& name : machine_.fs.List(directory)) {
          if (Matches(Cat(Basename(pattern)), name)) AddOnce(files, Join(directory, name));
        }
      }
    }
  }
  return files;
}

Strings Suspects::OfFrame(const Traceback::Frame& frame) {
  FileSystem& fs = machine_.fs;
  const std::string file = fs.Absolute(AtHome(frame.file));
  const std::string folder(Dirname(file));
  const Strings words = WordsBetween(frame.source, " .,;()[]\"'");
  Strings files;
  if (const std::string_view site = SiteOf(file); !site.empty() && site != folder) {
    files = LibrariesBelow(Join(site, Before(std::string_view(file).substr(site.size() + 1), "/")));
  }
  // An extension has no frame of its own, and nor has a package with no __init__.py.
  Strings roots = {folder};
  roots.append_range(sites_);
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if ((words[i] != "import" && words[i] != "from") || !IsBareName(words[i + 1])) continue;
    for (const std::string& root : roots) {
      files.append_range(LibrariesBelow(Join(root, words[i + 1])));
      for (const std::string& name : fs.List(root, words[i + 1] + ".")) {
        if (name.ends_with(".so")) files.push_back(Join(root, name));
      }
    }
  }
  std::ranges::stable_sort(files, {}, [&](const std::string& path) {
    return std::tuple(!std::ranges::contains(words, Before(Basename(path), ".")),
                      Dirname(path) != folder, Basename(path).starts_with("lib"));
  });
  return files;
}

Strings Suspects::OfTraceback() {
  Strings files;
  std::for_each(seen_.frames.rbegin(), seen_.frames.rend(), [&](const Traceback::Frame& frame) {
    for (const std::string& path : OfFrame(frame)) AddOnce(files, path);
  });
  return files;
}

Strings Suspects::UsersOf(std::string_view library) {
  Strings users;
  for (const std::string& site : sites_) {
    for (const std::string& path : LibrariesBelow(site)) {
      const ElfFile* elf = machine_.files.Open(path).elf.get();
      if (elf != nullptr && !Basename(path).starts_with("lib") &&
          std::ranges::contains(elf->needed(), library)) {
        users.push_back(path);
      }
    }
  }
  return users;
}

}  // namespace dlmend
