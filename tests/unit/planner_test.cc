// The planner's three tables: the order of places, the limits, and what gets logged.
#include <filesystem>

#include "catch.h"
#include "resolver/render/job_log.h"
#include "resolver/render/messages.h"
#include "sandbox.h"

namespace dlmend {
namespace {

// Plans as the shim would have it planned.
Plan PlanDlopen(const Strings& variables, const std::string& name, const std::string& caller,
                const std::string& program = "") {
  const auto machine = Sandbox::MachineWith(variables);
  REQUIRE(machine->Warnings().empty());
  Request request = RequestFor(*machine, Request::kDlopen, name, caller);
  request.binding = {};
  Process process = ProcessFor(*machine, machine->variables, request);
  process.program = program;
  process.cache_file.clear();  // this machine's own vendor software stays out of it
  return PlanLoad(*machine, process, request);
}

std::string ChosenBy(const Plan& plan) {
  return plan.result == Result::kRepairable ? plan.findings.front().chosen : "";
}

TEST_CASE("the order of places") {
  const Sandbox box;
  const std::string name = "libcnrt.so.1";
  const std::string good =
      Sandbox::Read(box.Library("built/" + name, {"int f(void) { return 1; }"}));
  box.Library("first/" + name, {"int other(void) { return 0; }"});
  const std::string site = "env/lib/python3.11/site-packages";
  box.Write("env/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n");
  const std::string extension =
      box.Library(site + "/pkg/ext.so", {.source = "int f(void); int g(void) { return f(); }",
                                         .needs = {"built/" + name},
                                         .runpath = box.Path("runpath")});
  const std::string map = box.Write(
      "site.toml",
      Cat("[family.neuware]\nwheels = ['vendor/lib']\nroots = ['", box.Path("map"), "']"));
  const Strings variables = {"DLMEND_PATH=" + box.Path("named"),
                             "DLMEND_CONFIG=" + map,
                             Cat("LD_LIBRARY_PATH=", box.Path("first"), ":", box.Path("second")),
                             "PYTHONPATH=" + box.Path("pythonpath"),
                             "NEUWARE_HOME=" + box.Path("variable"),
                             "HOME=" + box.Path("home")};

  const std::pair<std::string, Origin::Kind> order[] = {
      {"named", Origin::kDlmendPath},
      {"map/lib64", Origin::kUserMap},
      {"runpath", Origin::kSearchPath},
      {site + "/vendor/lib", Origin::kWheels},
      {"env/lib", Origin::kEnvironment},
      {"pythonpath/vendor/lib", Origin::kPythonPath},
      {site + "/pkg", Origin::kApplication},
      {site + "/pkg/lib", Origin::kApplication},
      {"second", Origin::kSearchPath},
      {"variable/lib64", Origin::kVariable},
      {"home/Ascend/cann/lib64", Origin::kDefaultRoot},  // another vendor's
  };
  for (const auto& [directory, origin] : order) box.Write(Join(directory, name), good);
  for (const auto& [directory, origin] : order) {
    const Plan plan = PlanDlopen(variables, extension, extension);
    REQUIRE(ChosenBy(plan) == box.Path(Join(directory, name)));
    CHECK(plan.findings.front().origin.kind == origin);
    std::filesystem::remove(ChosenBy(plan));
  }
  CHECK(PlanDlopen(variables, extension, extension).result == Result::kUnrepairable);
}

TEST_CASE("the narrowest limit that matches says how far a repair reaches") {
  const Sandbox box;
  const std::string name = "libcnrt.so.1";
  const std::string good =
      Sandbox::Read(box.Library("built/" + name, {"int f(void) { return 1; }"}));
  box.Library("path/libcnrt.so.2");
  box.Library("driver/libacme.so.1");
  const std::string caller = box.Write("env/lib/python3.11/site-packages/libcaller.so", "");
  box.Write("env/conda-meta/history", "");
  const std::string program = box.Library("program", {"int built_in;"});
  const std::string vendor =
      "[family.acme]\nlibraries = ['libacme*']\ndrivers = ['libacme.so.1']\n"
      "devices_hidden_by.ACME_DEVICES = ['']\n";
  const std::string other_version = "LD_LIBRARY_PATH=" + box.Path("path");
  const std::string driver = "LD_LIBRARY_PATH=" + box.Path("driver");

  struct Row {
    std::string limit;
    Strings variables;
    size_t places_served;  // of: a named one, the environment's own, a vendor's root
  };
  const Row rows[] = {
      {"reach = 'anywhere'", {}, 3},
      {"reach = 'own'", {}, 2},
      {"reach = 'named'", {}, 1},
      {"reach = 'loaded'", {}, 0},
      {"reach = 'nothing'", {}, 0},
      {"reach = 'own'\n[[limit]]\nname = ['*']\nreach = 'named'", {}, 1},
      {"reach = 'nothing'\ncaller = ['libcaller.so']", {}, 0},
      {"reach = 'nothing'\ncaller = ['libother.so']", {}, 3},
      {"reach = 'nothing'\nunless_caller = ['*/site-packages/*']", {}, 3},
      {"reach = 'nothing'\nprogram_defines = 'built_in'", {}, 0},
      {"reach = 'nothing'\nprogram_defines = 'absent'", {}, 3},
      {"reach = 'nothing'\nrpath = '*'", {}, 3},
      {"reach = 'anywhere'", {other_version}, 2},  // by the built-in limit
      {"reach = 'named'\nother_version_present = true", {other_version}, 1},
      {"reach = 'named'\nother_version_present = true", {}, 3},
      {"reach = 'named'\nwithout_driver = 'acme'", {}, 1},
      {"reach = 'named'\nwithout_driver = 'acme'", {driver}, 3},
      {"reach = 'named'\nwithout_driver = 'acme'", {driver, "ACME_DEVICES="}, 1},
  };
  for (const Row& row : rows) {
    CAPTURE(row.limit, row.variables);
    Strings variables = row.variables;
    variables.insert(
        variables.end(),
        {"DLMEND_PATH=" + box.Path("named"), "NEUWARE_HOME=" + box.Path("root"),
         "DLMEND_CONFIG=" +
             box.Write("m.toml", Cat(vendor, "[[limit]]\nname = ['libcnrt*']\n", row.limit))});
    size_t rank = 0;
    for (const char* directory : {"named", "env/lib", "root/lib64"}) {
      const std::string path = box.Write(Join(directory, name), good);
      CHECK(ChosenBy(PlanDlopen(variables, name, caller, program)) ==
            (rank++ < row.places_served ? path : ""));
      std::filesystem::remove(path);
    }
  }
}

TEST_CASE("what gets logged, and when") {
  const Finding vendors{.name = "libcudnn.so.9", .needed_by = "/ext.so", .family = "cudnn"};
  const Plan failure{.result = Result::kUnrepairable};
  const auto with = [](Plan plan, Impact impact, bool library_exists = true) {
    plan.impact = impact;
    plan.library_exists = library_exists;
    return plan;
  };
  const Plan lacks_a_vendors{.result = Result::kUnrepairable, .findings = {vendors}};
  const Plan needs_restart{.result = Result::kNeedsRestart};
  const Plan refused{.result = Result::kUnrepairable, .reason = {Objection::kRefusedByGlibc}};

  // Text, JSON, JSON that is routine, ask again at a failing exit, end the process.
  const auto letters = [](const LogDecision& decision) {
    return Cat(decision.text ? "T" : "",
               !decision.json     ? ""
               : decision.routine ? "r"
                                  : "J",
               decision.ask_at_exit ? "?" : "", decision.end_process ? "!" : "");
  };
  const std::pair<Plan, std::string_view> rows[] = {
      // at once, in a notebook, at a failing exit, verbose, strict
      {{}, ",,,Tr,"},
      {{.result = Result::kRepairable}, "TJ,TJ,,TJ,TJ"},
      {with(failure, Impact::kExpected, false), ",,,Tr,"},
      {with(lacks_a_vendors, Impact::kExpected), "r,r,,Tr,r"},
      {with(failure, Impact::kProbe, false), ",,TJ,Tr,"},
      {with(lacks_a_vendors, Impact::kMayRecover), "r?,r?,TJ,Tr?,r?"},
      {failure, "r?,Tr?,TJ,Tr?,r?"},
      {lacks_a_vendors, "r?,Tr?,TJ,Tr?,r?"},
      {needs_restart, "TJ,TJ,,TJ,TJ"},
      {refused, "TJ,TJ,,TJ,TJ"},
      {with(failure, Impact::kFallback), "TJ,TJ,,TJ,TJ!"},
      {with(failure, Impact::kFatal, false), "TJ,TJ,,TJ,TJ"},
  };
  const Settings plain({}, {});
  Settings verbose = plain;
  verbose.verbose = true;
  Settings strict = plain;
  strict.strict = true;
  for (const auto& [plan, expected] : rows) {
    CHECK(Cat(letters(WhatToLog(plan, plain, Moment::kAtOnce)), ",",
              letters(WhatToLog(plan, plain, Moment::kAtOnceInNotebook)), ",",
              letters(WhatToLog(plan, plain, Moment::kAtFailingExit)), ",",
              letters(WhatToLog(plan, verbose, Moment::kAtOnce)), ",",
              letters(WhatToLog(plan, strict, Moment::kAtOnce))) == expected);
  }
}

TEST_CASE("only the cause of an error says what kind it is") {
  CHECK(ParseDlerror("/my TLS app/a.so: undefined symbol: f").kind ==
        LoaderError::kUndefinedSymbol);
  CHECK(ParseDlerror("/my TLS app/a.so: Die Datei ist zu kurz").kind == LoaderError::kBadFile);
  CHECK(ParseDlerror("/my TLS app/a.so: in no known words").kind == LoaderError::kOther);
  const LoaderError translated = ParseDlerror("/a.so: 无法在静态 TLS 块中分配内存");
  CHECK(translated.kind == LoaderError::kStaticTls);
  CHECK(translated.object == "/a.so");
}

}  // namespace
}  // namespace dlmend
