#include "resolver/map/map_sources.h"

#include <cerrno>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"

namespace dlmend {
namespace {

constexpr size_t kMaxMapBytes = size_t{1} << 20;

void AddFile(const std::string& path, Map& map) {
  if (std::ranges::contains(map.files, path)) return;
  absl::StatusOr<std::string> text = FileSystem::ReadFile(path, kMaxMapBytes);
  if (text.ok()) text = DecodeText(*text);
  const absl::Status status = text.ok() ? AddMapFile(*text, path, map) : text.status();
  if (status.ok()) {
    map.files.push_back(path);
    return;
  }
  // A slip in a pilot's map must not start the repairs that it was meant to hold back.
  const bool names_a_mode =
      text.ok() && std::ranges::any_of(Split(*text, '\n'), [](const std::string& line) {
        const std::string_view key = Trim(Before(line, "="));
        return line.contains("=") && (key == "mode" || key == "settings.mode");
      });
  const bool holds_back = names_a_mode || (access(path.c_str(), R_OK) != 0 && errno == EACCES);
  if (holds_back) map.defaults.mode = "report";
  map.warnings.push_back(Cat(text.ok() ? "" : path + ": ", Message(status),
                             "; this map file is skipped",
                             holds_back ? ", and the default mode is report" : ""));
}

void AddFolder(const std::string& folder, FileSystem& fs, Map& map) {
  if (!IsAbsolute(folder)) return;
  AddOnce(map.folders, folder);
  for (const std::string& name : fs.List(folder)) {
    if (name.ends_with(".toml") && name[0] != '.') AddFile(Join(folder, name), map);
  }
}

}  // namespace

std::string UserConfigFolder(const Variables& variables) {
  const std::string config_home = variables.Get("XDG_CONFIG_HOME");
  return IsAbsolute(config_home) ? Join(config_home, "dlmend")
                                 : Join(variables.Get("HOME"), ".config/dlmend");
}

Map LoadMap(const Variables& variables, FileSystem& fs, bool with_messages) {
  Map map;
  AddBuiltInMap(map, with_messages);
  AddFolder(kSiteConfigFolder, fs, map);
  AddFolder(UserConfigFolder(variables), fs, map);
  for (const std::string& path : PathEntries(variables.Get("DLMEND_CONFIG"))) {
    if (fs.IsDirectory(path)) {
      AddFolder(fs.Tidy(path), fs, map);
    } else {
      AddFile(path, map);
    }
  }
  for (const Family& family : map.families) {
    for (const std::string& other : family.also_in) {
      if (map.Find(other) != nullptr) continue;
      map.warnings.push_back(
          Cat("family.", family.name, ": 'also_in' names '", other, "', which no map defines"));
    }
  }
  for (const Limit& limit : map.limits) {
    if (limit.without_driver.empty() || map.Find(limit.without_driver) != nullptr) continue;
    map.warnings.push_back(
        Cat("limit: 'without_driver' names '", limit.without_driver, "', which no map defines"));
  }
  return map;
}

}  // namespace dlmend
