// Libraries in module trees, by way of the indexes that `dlmend index` has written.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "resolver/base/file_system.h"
#include "resolver/base/variables.h"
#include "resolver/elf/library_files.h"
#include "resolver/places/index_file.h"

namespace dlmend {

inline constexpr std::string_view kIndexName = "libraries.index";

// How to get a directory onto LD_LIBRARY_PATH with `module load`.
struct ModuleLoad {
  Strings names;            // its parents in a hierarchy, then the module; empty if there is none
  std::string module_path;  // the entry of MODULEPATH that has the first of those
  bool hidden = false;
  bool is_default = false;  // by a mark; only an index's writer knows

  bool IsLoaded(const Variables& variables) const;
  // Whether `module load` would find it without a `module use`.
  bool IsAvailable(const Variables& variables) const;
};

// Collects what an index says, and makes its bytes.
class IndexBuilder {
 public:
  // What to repeat to bring the index up to date: no patterns means the module system.
  explicit IndexBuilder(const Strings& patterns);

  // A directory that changes when software is added to the tree.
  void Watch(const std::string& directory);
  void AddModule(const std::string& directory, const ModuleLoad& module);
  void AddVariables(const std::string& directory, const Strings& names);
  void AddRoutes(const std::string& directory, const Strings& routes);
  // `file` is the library's name, or another under which it lies.
  void AddLibrary(const std::string& name, const std::string& directory, const std::string& file);

  std::string Encode() const { return EncodeIndex(rows_); }

 private:
  IndexRows rows_;
};

// The arguments of `dlmend index` that write an index afresh.
struct IndexRecipe {
  std::string folder;  // empty for the default
  Strings patterns;

  std::string Command() const;
};

// What a library has to go with.
struct RestOfLoad {
  Strings files;    // that are loaded, found or chosen
  Strings missing;  // names

  bool operator==(const RestOfLoad&) const = default;
};

// The indexes in the map's folders, opened when first asked. What they say is only a hint.
class Index {
 public:
  Index(const Strings& folders, FileSystem& fs, Strings& warnings)
      : folders_(folders), fs_(fs), warnings_(warnings) {}

  // The best few directories that have the library, or any version of an unversioned name.
  // `rest` is called only if there is a choice.
  Strings Find(const std::string& name, const Variables& variables,
               const std::function<RestOfLoad()>& rest);

  // The other builds that have this name, newest first: each by its module, or else its directory.
  Strings OtherBuilds(const std::string& name, std::string_view directory);

  // Every file of this name, and any that has been installed next to the prefix of `beside` since.
  Strings AllWith(const std::string& name, const std::string& beside);

  ModuleLoad ModuleOf(const std::string& directory);
  // Those that its module sets, other than search paths.
  Strings VariablesOf(const std::string& directory);
  // False if MODULEPATH is set, and leads to none of the directory's modules.
  bool IsInReach(const std::string& directory, const Variables& variables);

  // Whether there is an index, sound or not.
  bool Exists() { return !Files().empty(); }
  struct Overview {
    std::string path;
    int64_t written = 0;  // seconds
    std::optional<IndexRecipe> outdated;
  };
  // Looks at the folder of each package, which is too much for a job.
  std::vector<Overview> Overviews();
  // For an index whose tree has changed at the top since it was written.
  std::optional<IndexRecipe> Outdated();

 private:
  struct File {
    std::string folder;
    MappedFile mapping;
    std::optional<IndexTable> table;  // empty if it cannot be used
    bool warned = false;
  };
  struct Holder;
  std::deque<File>& Files();
  IndexRows Rows(File& file, std::string_view prefix);
  std::optional<Strings> Row(const std::string& key);
  std::vector<Holder> Holders(const std::string& name);
  void PreferWhatIsInUse(std::vector<Holder>& holders, const Variables& variables,
                         const Strings& files);
  void PreferOneToolchain(std::vector<Holder>& holders, const std::string& other_name);
  Strings FirstPresent(const std::vector<Holder>& holders);
  IndexRecipe RecipeOf(File& file);
  void Warn(File& file, std::string_view fault);

  const Strings& folders_;
  FileSystem& fs_;
  Strings& warnings_;
  std::optional<std::deque<File>> files_;
  // A search asks again at each attempt. These are the answers that took a choice.
  std::multimap<std::string, std::pair<RestOfLoad, Strings>> chosen_;
};

}  // namespace dlmend
