#include "resolver/places/store_roots.h"

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// conda relocates its packages, and a wheel has no absolute paths.
bool HasSystemLayout(FileSystem& fs, const std::string& root) {
  return !fs.HasEntry(root, "conda-meta") &&
         std::ranges::any_of(Strings{"usr", "etc", "opt", "var"},
                             [&](const std::string& name) { return fs.HasEntry(root, name); });
}

}  // namespace

Strings FindStoreRoots(FileSystem& fs, const std::vector<FixRule>& rules, const Strings& paths) {
  Strings roots;
  for (const FixRule& rule : rules) {
    if (rule.entry.empty()) continue;
    const std::string real_root = fs.Real(Join(rule.entry, "root"));
    for (std::string_view path : paths) {
      while (IsAbsolute(path) && path != "/" && fs.Real(path) != real_root) path = Dirname(path);
      if (IsAbsolute(path) && path != "/" && HasSystemLayout(fs, real_root)) AddOnce(roots, path);
    }
  }
  return roots;
}

}  // namespace dlmend
