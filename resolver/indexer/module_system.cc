#include "resolver/indexer/module_system.h"

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "resolver/base/strings.h"
#include "resolver/base/subprocess.h"
#include "resolver/launch/program.h"

namespace dlmend {
namespace {

constexpr std::string_view kLmodDirectory = "/usr/share/lmod/lmod/libexec";  // in debs and RPMs
constexpr size_t kModulesInOneCall = 200;

// Modulefiles may print as they are evaluated, so the object need not be all of the output.
absl::StatusOr<nlohmann::json> CaptureJson(const Strings& command, const Variables& variables,
                                           Streams stream) {
  const absl::StatusOr<Captured> answer = Capture(command, variables, stream);
  if (!answer.ok()) return answer.status();
  const std::string_view text = answer->text;
  const size_t end = text.find_last_of("}]") + 1;
  for (size_t at = 0; answer->succeeded && (at = text.find_first_of("{[", at)) < end; ++at) {
    auto parsed = nlohmann::json::parse(text.substr(at, end - at), nullptr, false);
    if (!parsed.is_discarded()) return parsed;
  }
  if (answer->succeeded && Trim(text).empty()) return nlohmann::json::object();
  return absl::UnknownError(Cat("`", absl::StrJoin(command, " "), "` ",
                                answer->succeeded ? "gave no list of modules" : "failed",
                                text.empty() ? "" : ": ", Trim(text).substr(0, 200)));
}

// ---- Lmod ----

// A set of paths, which Lmod writes as the keys of an object.
Strings PathsIn(const nlohmann::json& module, const char* key) {
  Strings paths;
  const nlohmann::json set = module.value(key, nlohmann::json::object());
  for (const auto& entry : set.items()) paths.push_back(entry.key());
  return paths;
}

absl::StatusOr<std::vector<Module>> AskLmod(const std::string& spider, const Strings& module_path,
                                            const Variables& variables) {
  const absl::StatusOr<nlohmann::json> packages = CaptureJson(
      {spider, "-o", "spider-json", absl::StrJoin(module_path, ":")}, variables, Streams::kOutput);
  if (!packages.ok()) return packages.status();
  std::vector<Module> modules;
  std::map<std::string, Strings> module_paths;   // the entries that have a module of that name
  std::vector<std::vector<Strings>> ways;        // each module's lists of parents
  std::map<std::string, std::string> top_level;  // from a name to its entry of MODULEPATH
  for (const nlohmann::json& versions : *packages) {
    for (const auto& [file, each] : versions.items()) {
      ModuleLoad load{.module_path = Clean(each.value("mpath", "")),
                      .hidden = each.value("hidden", false),
                      // A mark takes the place of the weighted version's first digit.
                      .is_default = each.value("wV", "").find_first_of("^su") == 0};
      // Each is one way to reach the module, in no fixed order.
      const auto parents = each.value("parentAA", std::vector<Strings>());
      if (!parents.empty()) load.names = std::ranges::max(parents);
      load.names.push_back(each.at("fullName"));
      if (parents.empty()) top_level.emplace(load.names.back(), load.module_path);
      AddOnce(module_paths[load.names.back()], load.module_path);
      ways.push_back(parents);
      modules.push_back(
          {load, PathsIn(each, "lpathA"), PathsIn(each, "pathA"), {load.module_path}, file});
    }
  }
  for (size_t i = 0; Module& module : modules) {
    for (const Strings& parents : ways[i++]) {
      for (const std::string& parent : parents) {
        for (const std::string& entry : module_paths[parent]) AddOnce(module.routes, entry);
      }
    }
    const auto top = top_level.find(module.load.names.front());
    if (module.load.names.size() > 1 && top != top_level.end()) {
      module.load.module_path = top->second;
    }
  }
  return modules;
}

// ---- Environment Modules ----

// `module show` prints each command as a Tcl list: a word with a space in it is in braces.
Strings TclWords(std::string_view line) {
  Strings words;
  while (!(line = Trim(line)).empty()) {
    const bool braced = line[0] == '{';
    const size_t end = std::min(line.find_first_of(braced ? "}" : " \t"), line.size());
    words.emplace_back(braced ? line.substr(1, end - 1) : line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return words;
}

class EnvironmentModules {
 public:
  EnvironmentModules(std::string command, Variables variables, FileSystem& fs, ShowStep progress)
      : command_(std::move(command)),
        variables_(std::move(variables)),
        fs_(fs),
        progress_(progress) {}

  // It has no spider, so this visits the directories that modules add to MODULEPATH.
  absl::StatusOr<std::vector<Module>> Ask(const Strings& module_path) && {
    for (const std::string& each : module_path) pending_.push_back({each, {.module_path = each}});
    for (std::set<std::string> seen; !pending_.empty(); pending_.pop_front()) {
      const Level& level = pending_.front();
      if (!fs_.IsDirectory(level.directory) || !seen.insert(fs_.Real(level.directory)).second) {
        continue;
      }
      if (absl::Status status = Visit(level); !status.ok()) return status;
    }
    for (Module& module : modules_) {
      for (size_t i = 0; i < module.routes.size(); ++i) {
        for (const std::string& above : added_from_[module.routes[i]])
          AddOnce(module.routes, above);
      }
    }
    return std::move(modules_);
  }

 private:
  struct Level {
    std::string directory;
    ModuleLoad parent;
  };
  struct Modulefile {
    std::string name;
    std::string path;
    bool is_default;
  };

  absl::Status Visit(const Level& level) {
    variables_ = variables_.With(std::vector<EnvEdit>{
        {EnvEdit::kSet, "MODULEPATH", level.directory},
        {EnvEdit::kSet, "MODULES_AVAIL_INDEPTH", "1"},
        {EnvEdit::kSet, "MODULES_COLOR", "never"},
        {EnvEdit::kSet, "MODULES_PAGER", "cat"},
        {EnvEdit::kSet, "MODULES_REDIRECT_OUTPUT", "0"},
    });
    const absl::StatusOr<nlohmann::json> available =
        CaptureJson({command_, "sh", "avail", "--json"}, variables_, Streams::kErrors);
    if (!available.ok()) {
      return absl::UnknownError(
          Cat(Message(available.status()), " (Environment Modules 4.5 or later is needed)"));
    }
    std::vector<Modulefile> files;
    for (const nlohmann::json& directory : *available) {
      for (const nlohmann::json& each : directory) {
        if (!each.contains("pathname")) continue;
        files.push_back({each.at("name"), each.at("pathname"),
                         std::ranges::contains(each.value("symbols", Strings()), "default")});
      }
    }
    for (std::span<const Modulefile> rest = files; !rest.empty();) {
      progress_(Cat("asking Environment Modules: ", modules_.size(), " modules so far"));
      const absl::StatusOr<size_t> done =
          Show(rest.first(std::min(rest.size(), kModulesInOneCall)), level);
      if (!done.ok()) return done.status();
      rest = rest.subspan(*done);
    }
    return absl::OkStatus();
  }

  // Returns how many are done with, in case a modulefile has ended the whole command.
  absl::StatusOr<size_t> Show(std::span<const Modulefile> files, const Level& level) {
    Strings command = {command_, "sh", "show"};
    for (const Modulefile& file : files) command.push_back(file.name);
    const absl::StatusOr<Captured> shown = Capture(command, variables_, Streams::kErrors);
    if (!shown.ok()) return shown.status();
    auto next = files.begin();
    for (const std::string& line : Split(shown->text, '\n')) {
      const auto heading =
          line.ends_with(':')
              ? std::find_if(next, files.end(),
                             [&](const auto& file) { return line == file.path + ":"; })
              : files.end();
      if (heading != files.end()) {
        modules_.push_back(
            {.load = level.parent, .routes = {Clean(level.directory)}, .file = heading->path});
        modules_.back().load.is_default = heading->is_default;
        modules_.back().load.names.push_back(heading->name);
        next = heading + 1;
      } else if (next != files.begin()) {
        Note(TclWords(line), modules_.back());
      }
    }
    return std::max<size_t>(next - files.begin(), 1);
  }

  void Note(const Strings& words, Module& module) {
    if (words.size() < 3) return;
    const bool uses = words[0] == "module" && words[1] == "use";
    if (!uses && !std::ranges::contains(Strings{"prepend-path", "append-path", "setenv"}, words[0]))
      return;
    // Options may come before the variable, and are neither a variable's name nor a path.
    std::string variable = uses ? "MODULEPATH" : "";
    for (const std::string& word : words) {
      if (variable.empty() && absl::ascii_isupper(word[0])) variable = word;
      for (std::string& path : Split(word, ':')) {
        if (!IsAbsolute(path)) continue;
        if (variable == "MODULEPATH") {
          AddOnce(added_from_[Clean(path)], module.routes.front());
          pending_.push_back({std::move(path), module.load});
        } else if (variable == "LD_LIBRARY_PATH" || variable == "PATH") {
          (variable == "PATH" ? module.path : module.library_path).push_back(std::move(path));
        }
      }
    }
  }

  const std::string command_;
  Variables variables_;
  FileSystem& fs_;
  ShowStep progress_;
  std::deque<Level> pending_;
  std::vector<Module> modules_;
  std::map<std::string, Strings> added_from_;  // an entry of MODULEPATH, by modules in these
};

}  // namespace

absl::StatusOr<std::vector<Module>> AskModuleSystem(const Strings& module_path,
                                                    const Variables& variables, FileSystem& fs,
                                                    ShowStep progress) try {
  const auto exists = [&](const std::string& path) { return IsAbsolute(path) && fs.IsFile(path); };
  // `module` is a shell function. Its set-up names the program behind it, which a job that did not
  // start from a login shell has to look for.
  for (const auto& [program, is_lmod] : std::vector<std::pair<std::string, bool>>{
           {Join(Dirname(variables.Get("LMOD_CMD")), "spider"), true},
           {variables.Get("MODULES_CMD"), false},
           {Join(variables.Get("MODULESHOME"), "libexec/spider"), true},
           {FindOnPath("modulecmd", variables, fs), false},
           {Join(kLmodDirectory, "spider"), true}}) {
    if (!exists(program)) continue;
    if (!is_lmod) return EnvironmentModules(program, variables, fs, progress).Ask(module_path);
    progress("asking Lmod, which evaluates every modulefile");
    return AskLmod(program, module_path, variables);
  }
  return absl::NotFoundError(
      "found neither Lmod (LMOD_CMD) nor Environment Modules (MODULES_CMD) to ask about "
      "MODULEPATH");
} catch (const nlohmann::json::exception& error) {
  return absl::UnknownError(Cat("cannot read the module system's list of modules: ", error.what()));
}

}  // namespace dlmend
