#include "resolver/render/hazards.h"

#include "resolver/base/text.h"

namespace dlmend {
namespace {

struct HazardWords {
  std::string fact;
  Strings helps;
  Strings notes;
};

Strings WaysToDriver(const Hazard& hazard, const std::string& otherwise) {
  return hazard.fix.empty()
             ? Strings{otherwise}
             : FixCommands(hazard.fix) + Strings{"or start jobs with `dlmend run --`"};
}

// The first finding that is a fault of its own.
Strings ExampleOf(const Hazard& hazard, std::string_view verb) {
  if (!hazard.example) return {};
  for (const Finding& finding : hazard.example->findings) {
    if (finding.fault != Fault::kMustMatch)
      return {Cat(ShortPath(hazard.example->request), verb, ": ", Sentence(finding))};
  }
  return {};
}

HazardWords OfOldRuntimes(const Strings& pairs) {
  Strings facts;
  for (size_t i = 0; i + 1 < pairs.size(); i += 2)
    facts.push_back(Cat(pairs[i], " is older than ", pairs[i + 1], ", and may be loaded first"));
  facts.emplace_back("whether an import works may then depend on what was imported before");
  // To preload the newest for every job would break extensions that have a runtime built in.
  return {facts.front(),
          {"if a job fails for a version that is not found, use `dlmend run --retry --`"},
          {facts.begin() + 1, facts.end()}};
}

HazardWords OfHiddenSystem(const Hazard& hazard) {
  const std::string start = hazard.subject + " is on LD_LIBRARY_PATH and ";
  const std::string hides = "hides the system's " + NameSome(hazard.names);
  const Strings helps = {
      Cat("keep it out of the shell's LD_LIBRARY_PATH, and give it only to the jobs that need it: "
          "LD_LIBRARY_PATH=",
          ShellWord(hazard.subject), hazard.other.empty() ? "" : ":\"$LD_LIBRARY_PATH\"",
          " COMMAND"),
      "or name it in DLMEND_PATH, from which dlmend takes only what a load lacks"};
  if (hazard.kind == Hazard::kBreaksPrograms) {
    return {Cat(start, "breaks system programs, such as ", absl::StrJoin(hazard.programs, ", ")),
            helps, ExampleOf(hazard, "") + Strings{"it " + hides}};
  }
  return {start + hides,
          helps,
          {NameSome(hazard.programs) + " get its copies; the loader accepts them, but a program "
                                       "may check for itself, as ssh does"}};
}

HazardWords WordsOf(const Hazard& hazard) {
  const std::string& it = hazard.subject;
  const std::string name = hazard.names.empty() ? "" : hazard.names.front();
  const std::string objection = Describe(hazard.objection);
  switch (hazard.kind) {
    case Hazard::kStubFolder:
      return {it + " is on LD_LIBRARY_PATH and holds link-time stubs",
              {"take it off LD_LIBRARY_PATH; the linker reads LIBRARY_PATH"}};
    case Hazard::kUnfitDriver:
      return {Cat(it, " comes first and ", objection),
              WaysToDriver(hazard, hazard.other.empty()
                                       ? hazard.hint
                                       : Cat("`dlmend check ", name, "` gives the fix")),
              hazard.other.empty() ? Strings() : Strings{hazard.other + " would do"}};
    case Hazard::kNewerDriver:
      return {Cat(it, " ", objection), {"after an upgrade of the driver, reboot"}};
    case Hazard::kCompatibilityDriver:
      return {Cat(it, " ", objection), {hazard.hint}, {"it is a compatibility driver"}};
    case Hazard::kDriverOffPath:
      return {
          it + " is not on the search path",
          WaysToDriver(hazard, Cat("dlmend repairs that; `dlmend env ", name, "` prints the fix"))};
    case Hazard::kNoDriver:
      return {it.empty() ? Cat("kernel module ", hazard.other, " is loaded, but there is no ", name)
                         : Cat(it, " ", objection),
              {hazard.hint}};
    case Hazard::kEmptyDriver:
    case Hazard::kEmptyLeftover:
      return {it + " is empty",
              {"an image built under the GPU runtime keeps such files: delete it, and build "
               "without that runtime"}};
    case Hazard::kUnreadable:
      return {it + " cannot be read by this user",
              {"ask its owner for read access, or join the group that has it"}};
    case Hazard::kWorldWritable:
      return {Cat(it, " ", objection, ", so dlmend will not load it"),
              {"take the permission away with chmod o-w, or name the directory in DLMEND_PATH"}};
    case Hazard::kOldIndex:
      return {"software has changed since it was indexed in " + it, {hazard.other}};
    case Hazard::kOldRuntime:
      return OfOldRuntimes(hazard.names);
    case Hazard::kBreaksWheel:
    case Hazard::kShadowsWheel:
      return {
          Cat(it, " is on LD_LIBRARY_PATH and hides the wheels' ", name,
              hazard.names.size() > 1 ? " and " + Count(hazard.names.size() - 1, "other") : ""),
          FixCommands(hazard.fix),
          hazard.example
              ? ExampleOf(hazard, " does not load")
              : Strings{
                    "the loads succeed, but mix two releases; to have the wheels' own copies:"}};
    case Hazard::kBreaksPrograms:
    case Hazard::kShadowsSystem:
      return OfHiddenSystem(hazard);
    case Hazard::kRelativePath:
      return {
          "LD_LIBRARY_PATH has an empty or relative entry, so glibc loads from the working "
          "directory",
          {"look for a stray colon at its start or end"}};
    case Hazard::kPrivateMap:
      return {"other users cannot read " + it,
              {"chmod a+r " + ShellWord(it)},
              {"their jobs skip it, and only report what they would repair"}};
    case Hazard::kNoLogDirectory:
      return {Cat("users' jobs cannot write their logs in ", it, ", and say nothing of that"),
              {"install -d -m 1777 " + ShellWord(it)}};
    case Hazard::kBadSetting:
      return {it};
    case Hazard::kNoShim:
      return {it + " is missing", {"reinstall dlmend, keeping bin and lib side by side"}};
  }
  return {};
}

}  // namespace

Diagnostic DiagnosticOf(const Hazard& hazard) {
  auto [fact, helps, notes] = WordsOf(hazard);
  std::erase(helps, "");
  return {hazard.traits().severity, Cat(hazard.traits().code), std::move(fact), std::move(notes),
          std::move(helps)};
}

}  // namespace dlmend
