#include "resolver/fix/apt_downloads.h"

#include <unistd.h>

#include "resolver/base/text.h"

namespace dlmend {
namespace {

// Drops the credentials, and the percent-encoding that apt applies to a package's URI.
std::string NormalizeUri(std::string_view uri) {
  std::string_view rest = After(uri, ":");
  if (rest.starts_with("//") && Before(rest.substr(2), "/").contains('@')) rest = After(rest, "@");
  rest.remove_prefix(std::min(rest.find_first_not_of('/'), rest.size()));
  return absl::StrReplaceAll(ForAbseil(rest),
                             {{"%2b", "+"}, {"%7e", "~"}, {"%20", " "}, {"%25", "%"}});
}

}  // namespace

absl::StatusOr<std::vector<AptDownload>> AptDownloads(const Strings& install,
                                                      const ToolOptions& options) {
  const absl::StatusOr<std::string> uris = OutputOf(
      install + Strings{"--print-uris", "-qq", "-o", "Acquire::ForceHash=SHA256"}, options);
  if (!uris.ok()) return uris.status();
  std::vector<AptDownload> downloads;
  // 'URI' NAME_VERSION_ARCH.deb SIZE CHECKSUM
  for (const std::string& line : Split(*uris, '\n')) {
    const Strings fields = Split(line, ' ');
    AptDownload download;
    if (fields.size() < 4 || !ParseNumber(fields[2], &download.bytes)) continue;
    download.uri = Before(After(line, "'"), "'");
    if (line.starts_with("'file:")) {
      download.local_path = "/" + NormalizeUri(download.uri);
    }
    download.package = Cat(Before(fields[1], "_"), " ",
                           Replace(Before(After(fields[1], "_"), "_"), "%3a", ":"), " ", fields[3]);
    downloads.push_back(std::move(download));
  }
  return downloads;
}

uint64_t BytesOf(const std::vector<AptDownload>& downloads) {
  uint64_t bytes = 0;
  for (const AptDownload& each : downloads) bytes += each.bytes;
  return bytes;
}

bool DropAptSources(const Strings& apt, const std::string& lists_directory,
                    const std::vector<AptDownload>& failed, const ToolOptions& options) {
  const Strings targets =
      Split(OutputOf(apt + Strings{"indextargets", "--format", "$(REPO_URI) $(FILENAME)"}, options)
                .value_or(""),
            '\n');
  bool has_dropped = false;
  for (const AptDownload& download : failed) {
    // One source's URI can be a prefix of another's.
    std::string source;
    for (const std::string& target : targets) {
      const std::string uri = NormalizeUri(Before(target, " "));
      if (uri.size() > source.size() && NormalizeUri(download.uri).starts_with(uri)) source = uri;
    }
    for (const std::string& target : targets) {
      const std::string list(After(target, " "));
      if (NormalizeUri(Before(target, " ")) == source && IsBelow(list, lists_directory))
        has_dropped |= unlink(list.c_str()) == 0;
    }
  }
  return has_dropped;
}

}  // namespace dlmend
