#include <CLI/CLI.hpp>
#include <cstdio>
#include <string_view>

#include "resolver/base/text.h"
#include "resolver/commands/commands.h"
#include "resolver/serve/answer.h"
#include "resolver/serve/listing.h"
#include "shim/common/protocol.h"

namespace dlmend {
namespace {

// `job` is what followed `fix --`.
int Dispatch(int argc, char** argv, char** job) {
  CLI::App app("Repairs a failing load when the right library is on the machine, and explains it.",
               "dlmend");
  app.set_version_flag("--version", "dlmend " DLMEND_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n  dlmend run -- python train.py\n  dlmend fix -- python train.py    (if it still "
      "fails)\n\n"
      "Exit status: 0 healthy, 1 a problem was found, 2 a wrong call or unreadable input.\n"
      "See dlmend(1) for the DLMEND_* variables.");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return "dlmend: error: " + Printable(error.what()) + "\nTry 'dlmend --help'.\n";
  });

  Strings arguments;
  std::string log = "-";
  bool json = false;
  const auto add = [&](const char* name, const char* summary, const std::string& example,
                       bool has_json) {
    CLI::App* command = app.add_subcommand(name, summary);
    command->footer("Example:\n  " + example);
    if (has_json) command->add_flag("--json", json, "Print JSON");
    return command;
  };
  CLI::App* run = add("run", "Prepare the environment, then become COMMAND with the shim preloaded",
                      "dlmend run -- torchrun --nproc-per-node 8 train.py", false);
  run->add_flag("--retry")->description(
      "Start COMMAND again if it fails in a way that only a new start cures");
  run->add_option("COMMAND", arguments, "The command and its arguments")->required();
  CLI::App* fix = add("fix", "Get what a command or some files lack, with or without root",
                      "dlmend fix -- python train.py\n  dlmend fix --yes /opt/venv", true);
  FixOptions fixing;
  fix->add_option("TARGET", arguments,
                  "Files, libraries' names or directories; or -- and a command");
  fix->add_flag("-y,--yes", fixing.yes, "Do not ask");
  fix->add_flag("--dry-run", fixing.dry_run, "Try once, print the plan, and change nothing");
  fix->add_option("--timeout", fixing.timeout_seconds,
                  "End a package manager after this long (default: 3600)")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, 1'000'000));
  fix->add_flag("--list", fixing.list, "Show the steps that were taken");
  int step = 0;
  const CLI::Option* undo =
      fix->add_option("--undo", step, "Take back a step (default: the newest)")
          ->expected(0, 1)
          ->default_str("0")
          ->type_name("[ID]");
  CLI::App* check = add("check", "Predict a load without running any of its code",
                        "dlmend check .venv/lib/python3.11/site-packages", true);
  check->add_option("TARGET", arguments, "A file, a library's name, or a directory")->required();
  CheckOptions gate;
  check->add_option("--ignore", gate.ignore, "Skip a directory's files that match; may be repeated")
      ->type_name("PATTERN")
      ->allow_extra_args(false);
  check->add_flag("--strict", gate.strict, "Fail on warnings too");
  CLI::App* explain = add("explain", "Find the causes in a traceback or a job's log",
                          "python train.py 2>&1 | dlmend explain", true);
  explain->add_option("FILE", log, "The log (default: standard input)");
  CLI::App* doctor =
      add("doctor", "Show this machine's installs, drivers and hazards", "dlmend doctor", true);
  std::string python;
  doctor
      ->add_option("--python", python, "The interpreter or environment (default: python3 on PATH)")
      ->type_name("PATH");
  CLI::App* env = add("env", "Print the export lines that make dlmend unnecessary",
                      "eval \"$(dlmend env torch_npu/_C*.so)\"", true);
  env->add_option("TARGET", arguments, "Files, or whole directories, that must load with no shim");
  CLI::App* report = add("report", "Sum up the JSON logs of a job or a cluster",
                         "dlmend report --since 7d --by user /shared/dlmend", true);
  ReportOptions report_options;
  report->add_option("LOG", arguments, "Files that DLMEND_JSON named, or directories above them")
      ->required();
  report
      ->add_option_function<std::string>(
          "--since", [&](const std::string& time) { report_options.since = time; },
          "Leave out older records: 2d, 12h, 2026-12-25, 2026-12-25T07:30")
      ->type_name("TIME");
  report->add_option("--by", report_options.by, "Count for each user, job, program or host")
      ->check(CLI::IsMember({"user", "job", "program", "host"}).description(""))
      ->type_name("FIELD");
  CLI::App* index = add("index", "List the libraries of a module tree, so that repairs find them",
                        "dlmend index --output /etc/dlmend '/apps/*/*'", false);
  std::string output;
  index->add_option("-o,--output", output, "Where to write (default: ~/.config/dlmend)")
      ->type_name("DIR");
  index->add_option("ROOT-PATTERN", arguments, "Prefixes (default: every module in MODULEPATH)");
  CLI::App* path =
      add("path", "Print the shim's path", "LD_PRELOAD=$(dlmend path) python train.py", false);

  if (argc > 1 && argv[1][0] != '-' &&
      app.get_subcommands([&](const CLI::App* each) { return each->get_name() == argv[1]; })
          .empty()) {
    const bool wants_help = std::string_view(argv[1]) == "help";
    if (!wants_help)
      std::fprintf(stderr, "dlmend: error: '%s' is not a command\n\n", Printable(argv[1]).c_str());
    std::fputs(app.help().c_str(), wants_help ? stdout : stderr);
    return wants_help ? kAllWell : kWrongCall;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kAllWell : kWrongCall;
  }
  fixing.json = json;
  fixing.undo = undo->count() != 0;
  if (step != 0) fixing.id = step;
  if (*fix) return FixCommand(arguments, job, fixing);
  if (*check) return CheckCommand(arguments, {gate.ignore, gate.strict, json});
  if (*explain) return ExplainCommand(log, json);
  if (*doctor) return DoctorCommand(python, json);
  if (*env) return EnvCommand(arguments, json);
  report_options.json = json;
  if (*report) return ReportCommand(arguments, report_options);
  if (*index) return IndexCommand(arguments, output);
  if (*path) return PathCommand();
  std::fputs(app.help().c_str(), stderr);
  return kWrongCall;
}

int Main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == protocol::kResolveArgument) return AnswerTheShim();
  if (first == protocol::kListArgument) return ListLibraries();
  // A command's own arguments are none of CLI11's business.
  if (first == "run") {
    char** rest = argv + 2;
    const auto take = [&](std::string_view word) {
      const bool is_next = *rest != nullptr && *rest == word;
      if (is_next) ++rest;
      return is_next;
    };
    const bool retry = take("--retry");
    const bool separated = take("--");
    if (*rest != nullptr && (separated || **rest != '-')) {
      return RunCommand(rest, retry);
    }
  }
  char** separator = std::find(argv, argv + argc, std::string_view("--"));
  const bool has_job = first == "fix" && separator + 1 < argv + argc;
  const int status = has_job ? Dispatch(static_cast<int>(separator - argv), argv, separator + 1)
                             : Dispatch(argc, argv, nullptr);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::perror("dlmend: error: cannot write the output");
  return kWrongCall;
}

}  // namespace
}  // namespace dlmend

int main(int argc, char** argv) {
  try {
    return dlmend::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("dlmend: error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "dlmend: error: %s\n", error.what());
  }
  return dlmend::kWrongCall;
}
