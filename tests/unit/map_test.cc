#include "catch.h"
#include "resolver/base/text.h"
#include "resolver/places/install_records.h"
#include "resolver/places/sources.h"
#include "sandbox.h"

namespace dlmend {
namespace {

const Requester kNobody;
const Strings kNoDirectories;

std::string FaultIn(std::string_view text) {
  Map map;
  std::string fault = Message(AddMapFile(text, "m.toml", map));
  CHECK(map.families.empty() != fault.empty());
  return fault;
}

TEST_CASE("the built-in map is sound, and claims no bystander") {
  const Machine machine(Variables(), Machine::Knows::kMapAndMessages);
  CAPTURE(machine.map.warnings);
  CHECK(machine.map.warnings.empty());
  FileSystem fs;
  // No run checks the built-in files, so this does.
  for (const std::string& name : fs.List(SOURCE_DIR "/config", "")) {
    if (!name.ends_with(".toml")) continue;
    Map scratch;
    const std::string fault =
        Message(AddMapFile(Sandbox::Read(SOURCE_DIR "/config/" + name), name, scratch));
    CAPTURE(fault);
    CHECK(fault.empty());
  }
  for (const KnownMessage& message : machine.map.messages)
    CHECK_FALSE((message.text.empty() || message.cause.empty()));
  for (const char* name :
       {"libcurl.so.4", "libacl.so.1", "librocksdb.so.7", "libmunge.so.2",
        "libnvidia-container.so.1", "libgraph.so", "libmpi.so", "libcups.so.2", "libnccl-net.so"}) {
    CHECK(machine.map.Claimants(name).empty());
  }
  for (const char* name :
       {"libascend_hal.so", "libascendcl.so", "libcuda.so.1", "libnvidia-ml.so.1",
        "libnvidia-cfg.so.1", "libcublasLt.so.12", "libcudnn_ops.so.9", "libamdhip64.so.6",
        "libascend_protobuf.so.3.13.0.0"}) {
    REQUIRE(machine.map.Claimants(name).size() == 1);
    CHECK_FALSE(machine.map.Claimants(name)[0]->InstallHint(name).empty());
  }
  CHECK(machine.map.Find("cann")->InstallHint("libopapi.so").contains("kernels"));
}

TEST_CASE("a fault in a map is named with its line, and nothing of the file is taken") {
  CHECK(FaultIn("[family.a]\nrots = []") == "m.toml:2: unknown key 'rots' (did you mean 'roots'?)");
  CHECK(FaultIn("[family.a]\n\ndirs = 'lib'") ==
        "m.toml:3: 'dirs' must be a list of strings, as in [\"a\", \"b\"]");
  CHECK(FaultIn("[family.a]\ndirs = [\n'lib',\n3]") ==
        "m.toml:4: 'dirs' must be a list of strings");
  CHECK(FaultIn("[family.a]\nroots = ['opt']")
            .starts_with("m.toml:2: \"opt\" in 'roots' must begin with /"));
  CHECK(FaultIn("[family.a]\n[famly.b]") ==
        "m.toml:2: unknown key 'famly' (did you mean 'family'?)");
  CHECK(
      FaultIn("[family.a]\nvariables.'A B' = 'x'").starts_with("m.toml:2: \"A B\" in 'variables'"));
  CHECK(FaultIn("[family.a]\nroots = [\"/opt\"").starts_with("m.toml:2: "));
  CHECK(FaultIn("a" + Replace(std::string(50000, '.'), ".", ".a") + " = 1") ==
        "m.toml:1: more than 2000 dots in a line");
  for (const char* letter : {"é", "ж", "¡"}) {  // toml++ alone has undefined behaviour on these
    CHECK(FaultIn(Cat("[family.a]\n", letter, " = 1")).starts_with("m.toml:2: "));
  }
  CHECK(FaultIn("[[limit]]\nname = ['a']\nreach = 'far'") ==
        "m.toml:3: 'reach' must be nothing, loaded, named, own or anywhere");
  CHECK(FaultIn("\n[[limit]]\nreach = 'own'").starts_with("m.toml:2: 'name' must be given"));
  CHECK(FaultIn("[settings]\nmode = 'reprot'") == "m.toml:2: 'mode' must be repair, report or off");
  CHECK(FaultIn("[family.a]").empty());
}

TEST_CASE("the maps of the first release open whole, and their rules become limits") {
  Map released;
  for (const char* name : {"/tests/released/site.toml", "/tests/released/every-key.toml"}) {
    REQUIRE(AddMapFile(Sandbox::Read(Cat(SOURCE_DIR, name)), name, released).ok());
  }
  Map today;
  REQUIRE(AddMapFile(R"(limit = [
      { name = ["libacme-net.so*"], reach = "nothing" },
      { name = ["acme_*.so"], reach = "loaded" },
      { name = ["libacmertc.so*"], caller = ["libacmeblas.so*"], reach = "nothing" },
      { name = ["libacme_deps.so"], rpath = "*acme/*", reach = "own" },
      { name = ["libacmevm*"], program_defines = "Acme_Init", reach = "nothing" },
      { name = ["libacmert.so*"], other_version_present = true, unless_caller = ["*/flow/*.so"], reach = "named" },
    ])",
                     "today.toml", today)
              .ok());
  CHECK(released.limits == today.limits);
}

TEST_CASE("a map reads the same however it was saved") {
  const Sandbox box;
  box.Write("v 1/库/file", "");
  const std::string clean =
      Cat("[family.a]\nroots = [\"", box.Path("v *"), "\"]\ndirs = [\"库\"]\n");
  const std::string utf16 =
      box.Execute({"iconv", "-f", "UTF-8", "-t", "UTF-16", box.Write("m", clean)}, {}).out;
  for (const std::string& text :
       {clean, "\xef\xbb\xbf" + Replace(clean, "\n", "\r\n"), Replace(clean, "\n", "\r"), utf16,
        Replace(clean, "\"]", "/ \" , ]  ")}) {
    const auto machine = Sandbox::MachineWith({"DLMEND_CONFIG=" + box.Write("m.toml", text)});
    CAPTURE(machine->Warnings());
    REQUIRE(machine->Warnings().empty());
    Catalog catalog(*machine, machine->variables, kNobody, kNoDirectories);
    const InstallList installs = InRoots(catalog, {machine->map.Find("a")}, Origin::kUserMap);
    REQUIRE(installs.size() == 1);
    CHECK(installs[0]->directories == Strings{box.Path("v 1/库")});
  }
}

TEST_CASE("roots come in order: the user's, variables, the latest link, then by number") {
  const Sandbox box;
  for (const char* version : {"8.0.RC1", "8.0.0", "8.10.0", "8.9.0"})
    box.Write(Cat("Ascend/ascend-toolkit/", version, "/lib64/x"), "");
  box.Link("Ascend/ascend-toolkit/latest", "8.9.0");
  box.Write("odd[1]*/lib64/x", "");
  const auto machine =
      Sandbox::MachineWith({"HOME=" + box.Path(""), "ASCEND_HOME_PATH=" + box.Path("odd[1]*/"),
                            "ASCEND_TOOLKIT_HOME=."});
  Strings roots;
  Catalog catalog(*machine, machine->variables, kNobody, kNoDirectories);
  for (const Install* install : catalog.InstallsOf(*machine->map.Find("cann"))) {
    if (IsBelow(install->root, Clean(box.Path("")))) roots.emplace_back(Basename(install->root));
  }
  CHECK(roots == Strings{"odd[1]*", "latest", "8.10.0", "8.0.0", "8.0.RC1"});
}

TEST_CASE("install records and version files") {
  CHECK(FindRecordValue("UserName=a\n Install_Path = \"/opt/my cann\" \n", "Install_Path") ==
        "/opt/my cann");
  CHECK(FindRecordValue("Ascend-cann-atb : 8.1.RC1\n", "Ascend-cann-atb") == "8.1.RC1");
  CHECK(FindRecordValue("#Install_Path=/old\n", "Install_Path").empty());
  CHECK(FindRecordValue(R"({"cuda": {"version": "12.4.1"}})", "cuda.version") == "12.4.1");
  CHECK(FindRecordValue("NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat", "") ==
        "535.104.05");
}

TEST_CASE("the requester's environment") {
  const Sandbox box;
  for (const char* prefix : {"base", "venv", "other", ".local"})
    box.Write(Cat(prefix, "/lib/python3.11/site-packages/x"), "");
  box.Write("base/bin/python3.11", "");
  box.Write("other/conda-meta/x", "");
  const std::string python = box.Link("venv/bin/python", box.Path("base/bin/python3.11"));
  const auto sites = [&](const Requester& requester, const std::string& variable) {
    const auto machine = Sandbox::MachineWith(
        {"HOME=" + box.Path(""), "CONDA_PREFIX=" + box.Path("other"), variable});
    const PythonEnvironment found =
        FindEnvironment(requester, machine->map.python, machine->variables, machine->fs);
    return Replace(Replace(absl::StrJoin(found.sites, " "), box.Path(""), ""),
                   "/lib/python3.11/site-packages", "");
  };
  const Requester under_ctypes{.invoked_as = {python},
                               .caller = box.Path("base/lib/python3.11/lib-dynload/_ctypes.so")};
  box.Write("venv/pyvenv.cfg",
            Cat("home = ", box.Path("base/bin"), "\ninclude-system-site-packages = false\n"));
  CHECK(sites(under_ctypes, "") == "venv");
  box.Write("venv/pyvenv.cfg", Cat("home = ", box.Path("base/bin"), "\r\n"));
  CHECK(sites(under_ctypes, "") == "venv .local base");
  CHECK(sites(under_ctypes, "PYTHONNOUSERSITE=1") == "venv base");
  CHECK(sites({.invoked_as = {box.Path("base/bin/python3.11")}}, "") == ".local base");
  CHECK(sites({.invoked_as = {"/bin/true"}}, "").empty());
  box.Write("free/lib/python3.13t/site-packages/x", "");
  CHECK(sites({.invoked_as = {box.Write("free/bin/python3.13", "")}}, "") ==
        "free/lib/python3.13t/site-packages");
}

}  // namespace
}  // namespace dlmend
