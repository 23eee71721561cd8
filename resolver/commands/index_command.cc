// dlmend index: the one time that a module tree is walked.
#include <unistd.h>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/indexer/writer.h"

namespace dlmend {
namespace {

// One line on standard error that overwrites itself, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  void operator()(std::string_view text) const { Draw(Cat("dlmend: ", text)); }
  void Clear() const { Draw(""); }

 private:
  void Draw(const std::string& text) const {
    if (!on_terminal_) return;
    width_ = std::max(width_, text.size());
    std::fprintf(stderr, "\r%-*s\r", static_cast<int>(width_), text.c_str());
  }

  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  mutable size_t width_ = 0;
};

}  // namespace

int IndexCommand(const Strings& patterns, const std::string& output) {
  Machine machine(Variables::OfThisProcess());
  const ProgressLine progress;
  const auto fail = [&](int status, std::string_view text) {
    progress.Clear();
    Complain("error", text);
    return status;
  };
  const std::string own_folder = UserConfigFolder(machine.variables);
  if (output.empty() && !IsAbsolute(own_folder)) {
    return fail(kWrongCall, "HOME is not set, so name the index's folder with --output");
  }
  const std::string folder = output.empty() ? own_folder : machine.fs.Tidy(output);
  if (const absl::Status status = PrepareFolder(folder); !status.ok()) {
    return fail(kWrongCall, Message(status));
  }
  const absl::StatusOr<SoftwareTree> tree = patterns.empty()
                                                ? TreeOfModules(machine, progress)
                                                : TreeOfPatterns(patterns, machine, progress);
  if (!tree.ok()) return fail(kWrongCall, Message(tree.status()));

  IndexBuilder index(tree->patterns);
  IndexSize total;
  for (const std::string& top : tree->tops) index.Watch(top);
  for (size_t done = 0; const LibraryDirectory& directory : tree->directories) {
    if (done++ % 64 == 0)
      progress(Cat("reading directory ", done, " of ", tree->directories.size()));
    AddToIndex(directory, index, total);
  }
  progress.Clear();
  for (const std::string& warning : tree->warnings) Complain("warning", warning);
  const std::string path = Join(folder, kIndexName);
  if (total.libraries == 0) {
    return fail(kProblemFound, Cat("found no library, so ", path, " is not written"));
  }
  if (const absl::Status status = ReplaceFile(path, index.Encode()); !status.ok()) {
    return fail(kWrongCall, Message(status));
  }
  Print(Printable(Cat("wrote ", path, ": ", Count(total.libraries, "library name"), " in ",
                      Count(total.directories, "folder"))) +
        "\n");
  const bool is_read = std::ranges::any_of(machine.map.folders, [&](const std::string& each) {
    return FileSystem().Real(each) == FileSystem().Real(folder);
  });
  if (!is_read) {
    Print(Cat("to use it: export DLMEND_CONFIG=", ShellWord(folder),
              machine.variables.Get("DLMEND_CONFIG").empty() ? "" : ":\"$DLMEND_CONFIG\"", "\n"));
  }
  return kAllWell;
}

}  // namespace dlmend
