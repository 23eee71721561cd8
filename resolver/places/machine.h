#pragma once

#include <optional>
#include <utility>

#include "resolver/elf/library_files.h"
#include "resolver/map/map_sources.h"
#include "resolver/places/index.h"

namespace dlmend {

// What every plan is made from: the settings, the map, and what has been read so far.
struct Machine {
  // To build the map is a third of what the check of a healthy start costs, and that needs none.
  enum class Knows { kNoMap, kMap, kMapAndMessages };
  explicit Machine(Variables from, Knows knows = Knows::kMap)
      : variables(std::move(from)),
        map(knows == Knows::kNoMap ? Map() : LoadMap(variables, fs, knows != Knows::kMap)),
        settings(variables, map.defaults) {}

  Strings Warnings() const {
    Strings all = settings.warnings;
    all.append_range(map.warnings);
    all.append_range(warnings);
    for (const std::string& pattern : fs.cut_short()) {
      all.push_back(Cat(pattern, " matches more than ", FileSystem::kMaxMatches,
                        " directories, and the rest are not searched; use `dlmend index` for it"));
    }
    return all;
  }

  const Variables variables;  // as the user set them
  FileSystem fs;
  LibraryFiles files;
  const Map map;
  const Settings settings;
  Strings warnings;  // about files that were read on the way, in their readers' words
  std::optional<Strings> ld_so_conf;  // its directories, once they have been asked for
  Index index{map.folders, fs, warnings};
};

}  // namespace dlmend
