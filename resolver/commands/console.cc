#include "resolver/commands/console.h"

#include <unistd.h>

#include <cstdio>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/launch/program.h"

namespace dlmend {

Style StyleOf(int fd) {
  const Variables variables = Variables::OfThisProcess();
  return Style(isatty(fd) != 0 && variables.Get("NO_COLOR").empty() &&
               variables.Get("TERM") != "dumb");
}

void Print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void Complain(std::string_view label, std::string_view text) {
  std::fflush(stdout);
  std::fputs(Cat("dlmend: ", label, ": ", Printable(text), "\n").c_str(), stderr);
}

void ShowWarnings(const Machine& machine) {
  static Strings shown;
  for (const std::string& warning : machine.Warnings()) {
    if (AddOnce(shown, warning)) Complain("warning", warning);
  }
}

absl::StatusOr<Request> RequestForArgument(Machine& machine, const std::string& argument) {
  std::string path = argument;
  if (IsBareName(argument)) {
    if (machine.fs.HasEntry(".", argument)) {
      path = "./" + argument;
    } else if (argument.contains(".so")) {
      return RequestFor(machine, Request::kDlopen, argument);
    } else {
      path = FindOnPath(argument, machine.variables, machine.fs);
    }
  }
  if (path.empty()) {
    return absl::NotFoundError(
        Cat("'", argument, "' is not a file, a command, or a library's name"));
  }
  const std::string program = ProgramBehind(path, machine);
  if (program.empty()) {
    const LibraryFile& file = machine.files.Open(path);
    const bool is_script = file.mapping.bytes().starts_with("#!");
    return absl::InvalidArgumentError(
        Cat(argument, " ",
            is_script ? "is a script whose interpreter cannot be found" : Message(file.status)));
  }
  return RequestForFile(machine, program);
}

}  // namespace dlmend
