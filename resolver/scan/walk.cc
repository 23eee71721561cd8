#include "resolver/scan/walk.h"

#include <fts.h>
#include <sys/stat.h>

#include <algorithm>

#include "resolver/places/python.h"

namespace dlmend {

Walked Walk(std::string directory, const WalkOptions& options) {
  Walked walked;
  char* roots[] = {directory.data(), nullptr};
  FTS* walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr);
  if (walk == nullptr) return walked;
  for (size_t count = 0; count < options.most_entries; ++count) {
    const FTSENT* entry = fts_read(walk);
    if (entry == nullptr) break;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
      walked.unreadable.emplace_back(entry->fts_path);
    if (entry->fts_info == FTS_D && std::string_view(entry->fts_name).ends_with(".dist-info") &&
        (SiteOf(Dirname(entry->fts_path)).empty() ||
         SiteOf(Dirname(entry->fts_path)) == Dirname(entry->fts_path)))
      AddOnce(walked.sites, Dirname(entry->fts_path));
    const bool is_library = LibraryName(entry->fts_name).stem.ends_with(".so");
    if (entry->fts_info == FTS_SL && is_library) walked.links.emplace_back(entry->fts_path);
    if (entry->fts_info != FTS_F) continue;
    if (is_library || (options.with_executables && (entry->fts_statp->st_mode & S_IXUSR) != 0)) {
      walked.files.emplace_back(entry->fts_path);
    }
  }
  fts_close(walk);
  std::ranges::sort(walked.files);
  return walked;
}

}  // namespace dlmend
