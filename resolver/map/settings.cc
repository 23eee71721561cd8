#include "resolver/map/settings.h"

#include "resolver/base/strings.h"

namespace dlmend {

Strings PathEntries(const std::string& list) {
  Strings entries;
  for (const std::string& entry : Split(Trim(list), ':')) {
    if (!entry.empty()) AddOnce(entries, Clean(entry));
  }
  return entries;
}

Settings::Settings(const Variables& variables, const SiteDefaults& defaults) {
  const auto word = [&](std::string_view name) { return std::string(Trim(variables.Get(name))); };
  const auto warn = [&](std::string_view name, std::string_view what) {
    warnings.push_back(Cat(name, "=", variables.Get(name), what));
  };
  const auto is_on = [&](std::string_view name) {
    if (protocol::MeansOn(word(name)) || protocol::MeansOff(word(name)))
      return protocol::MeansOn(word(name));
    if (!word(name).empty()) warn(name, " is ignored: expected on or off, or 1 or 0");
    return false;
  };

  // Whoever misspells a mode did not mean the default, so we change nothing.
  const std::string mode_word = word("DLMEND_MODE").empty() ? defaults.mode : word("DLMEND_MODE");
  if (!mode_word.empty()) {
    mode = protocol::ParseMode(mode_word).value_or(Mode::kReport);
    if (!protocol::ParseMode(mode_word))
      warn("DLMEND_MODE", " acts as report: expected repair, report or off");
  }
  verbose = is_on("DLMEND_VERBOSE");
  strict = is_on("DLMEND_STRICT");
  is_on("DLMEND_STARTS");
  if (!word("DLMEND_TIMEOUT").empty() && protocol::TimeoutMs(word("DLMEND_TIMEOUT")) == 0) {
    warn("DLMEND_TIMEOUT", " is ignored: expected a number of seconds, above 0 and up to 86400");
  }
  for (const std::string& directory : PathEntries(variables.Get("DLMEND_PATH"))) {
    if (IsAbsolute(directory)) {
      directories.push_back(directory);
    } else {
      warnings.push_back(
          Cat("DLMEND_PATH: '", directory, "' is ignored: a relative directory is never searched"));
    }
  }
}

}  // namespace dlmend
