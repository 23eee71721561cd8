#include "resolver/scan/listed_files.h"

namespace dlmend {
namespace {

bool IsPinned(PackageRecords& records, const Package& wheel) {
  return std::ranges::any_of(records.all(), [&](const Package& user) {
    return std::ranges::any_of(
        records.MetadataOf(user, wheel.name).requirements, [&](const Requirement& each) {
          return each.specifier.starts_with("==") && each.Applies(records.PythonOf(user));
        });
  });
}

}  // namespace

std::vector<Scan::FailingFile> FilesUnlikeTheirRecords(Machine& machine, const std::string& site) {
  PackageRecords records({site}, {}, machine.fs);
  std::vector<PackageRecords::Listed> listed = records.Libraries();
  std::erase_if(listed,
                [](const auto& each) { return !LibraryName(Basename(each.path)).is_regular(); });
  absl::flat_hash_map<std::string, int> owners;
  for (const auto& [wheel, path] : listed) ++owners[path];
  std::vector<Scan::FailingFile> files;
  const Package* reported = nullptr;
  for (const auto& [wheel, path] : listed) {
    const bool is_gone = !machine.fs.HasEntry(Cat(Dirname(path)), Basename(path));
    if (wheel == reported || (!is_gone && (owners[path] < 2 || !records.IsChanged(*wheel, path))))
      continue;
    reported = wheel;
    // Conda leaves the records of the wheels that it has taken apart.
    if (Trim(FileSystem::ReadFile(Join(wheel->record, "INSTALLER"), 64).value_or("")) == "conda")
      continue;
    Scan::FailingFile& file = files.emplace_back(Scan::FailingFile{.distribution = wheel->record});
    file.inspection.plan = {
        .result = Result::kUnrepairable,
        .request = path,
        .environment = FindEnvironment({path}, machine.map.python, machine.variables, machine.fs),
        .findings = {is_gone ? Finding{Fault::kMissing, path}
                             : Finding{Fault::kOverwritten, Cat(Basename(path)), "", path}}};
    if (!is_gone && !IsPinned(records, *wheel)) file.surroundings = {Mitigation::kNotPinned};
  }
  return files;
}

}  // namespace dlmend
