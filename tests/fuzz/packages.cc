// pip's and conda's records, os-release, and the names of symbols.
#include <algorithm>

#include "fuzz.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/cures/linux_distribution.h"
#include "resolver/cures/symbols.h"
#include "resolver/map/map_sources.h"
#include "resolver/packages/conda_version.h"
#include "resolver/packages/record_formats.h"

void Fuzz(std::string_view bytes) {
  using namespace dlmend;
  const std::string_view line = Before(bytes, "\n");
  const Metadata metadata = ParseMetadata(bytes);
  for (const Requirement& requirement : metadata.requirements) {
    // It is one argument of pip's, and no option, path or URL.
    const std::string text = requirement.Text();
    Require(absl::ascii_isalnum(text[0]) && text.find_first_of(" /@:;") == std::string::npos);
    Require(Printable(text) == text);
    const auto again = Requirement::Parse(text);
    Require(again && again->Text() == text);
    requirement.Applies("3.11", "cuda");
    Satisfies(line, requirement.specifier);
    CanAgree(requirement.specifier, metadata.requirements.front().specifier);
  }
  ParseMetadata(bytes, "torch");
  for (const std::string& path : PathsInRecord(bytes, ".so")) Require(path.contains(".so"));
  PathsInCondaRecord(bytes, ".so");
  ParseCondaDepends(bytes);
  const CondaSpecification specification(line);
  specification.IsMetBy(After(bytes, "\n").substr(0, 64), "h0");
  Require(!specification.Argument().starts_with('-'));
  Require(!AddressInCondaRecord(bytes, "url").starts_with('-'));
  Demangled(line);

  static const PackageFacts facts = LoadPackageFacts({});
  const LinuxDistribution system(bytes, facts);
  const std::string package = system.PackageFor(line).package;
  Require(!package.starts_with('-') && Printable(package) == package);
}
