// The model of sys.path, with the system's Python as the oracle.
#include "resolver/places/python.h"

#include <unistd.h>

#include <filesystem>

#include "catch.h"
#include "resolver/map/map_sources.h"
#include "resolver/places/python_startup.h"
#include "sandbox.h"

namespace dlmend {
namespace {

constexpr const char* kSystemPython = "/usr/bin/python3";

class PythonBox : public Sandbox {
 public:
  PythonBox() : library_(Cat("lib/", Basename(FileSystem().Real(kSystemPython)))) {}

  // Makes a site-packages below `prefix`, and returns its relative path.
  std::string Site(std::string_view prefix) const {
    std::string site = Cat(prefix, "/", library_, "/site-packages");
    Write(site + "/placeholder", "");
    return site;
  }

  // Returns the interpreter's path.
  std::string Venv(std::string_view prefix, bool shares, std::string_view home = "/usr/bin") const {
    Write(Cat(prefix, "/pyvenv.cfg"),
          Cat("home = ", home, "\ninclude-system-site-packages = ", shares ? "true" : "false"));
    return Link(Cat(prefix, "/bin/python"), kSystemPython);
  }

  PythonEnvironment Model(const Requester& requester, const Strings& settings = {}) const {
    Variables variables;
    for (const std::string& each : settings) variables.Define(each);
    variables.Define("HOME=" + Path("home"));
    FileSystem fs;
    const Map map = LoadMap(variables, fs, false);
    return FindEnvironment(requester, map.python, variables, fs);
  }

  // Holds the model against sys.path, and returns the entries that lie in the sandbox.
  Strings Path(const std::string& python, const Strings& flags, Strings settings = {}) const {
    Strings arguments = {python};
    arguments.append_range(flags);
    arguments.insert(arguments.end(),
                     {"-c",
                      "import os, sys; os.write(1, b'\\0'.join(os.fsencode(os.path.abspath(p)) "
                      "for p in sys.path if os.path.isdir(p) and not "
                      "p.startswith(os.path.dirname(os.__file__))))",
                      "-I"});
    const PythonEnvironment found =
        Model({.invoked_as = {python}, .arguments = arguments, .start_directory = Path("work")},
              settings);
    Strings modelled = found.python_path;
    modelled.append_range(found.sites);

    Write("work/placeholder", "");
    settings.push_back("HOME=" + Path("home"));
    arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(cd "$0" && exec "$@")", Path("work")});
    const Run run = Execute(arguments, settings);
    INFO(run.err);
    REQUIRE(run.status == 0);
    Strings real;
    for (const std::string& entry : Split(run.out, '\0')) {
      if (!entry.empty()) AddOnce(real, entry);
    }
    CHECK(modelled == real);

    std::erase_if(real, [&](const std::string& entry) { return !entry.starts_with(Path("")); });
    for (std::string& entry : real) {
      entry = Replace(entry.substr(Path("").size()), Cat("/", library_, "/site-packages"), "");
    }
    return real;
  }
  using Sandbox::Path;

 private:
  std::string library_;
};

TEST_CASE("sys.path under Python's flags and variables") {
  const PythonBox box;
  for (const char* prefix : {"venv", "sealed", "home/.local", "work/base"}) box.Site(prefix);
  box.Write("work/vendor/placeholder", "");
  const std::string python = box.Venv("venv", true);
  const Strings path = {"PYTHONPATH=./x/../vendor/"};

  CHECK(box.Path(python, {}, path) == Strings{"work/vendor", "venv", "home/.local"});
  CHECK(box.Path(python, {"-s"}, path) == Strings{"work/vendor", "venv"});
  CHECK(box.Path(python, {"-E"}, path) == Strings{"venv", "home/.local"});
  CHECK(box.Path(python, {"-I"}, path) == Strings{"venv"});
  CHECK(box.Path(python, {"-S"}, path) == Strings{"work/vendor"});
  CHECK(box.Path(python, {"-W", "ignore", "-Xutf8", "-uBs"}) == Strings{"venv"});
  CHECK(box.Path(python, {"-Walways", "-X", "-I"}) == Strings{"venv", "home/.local"});
  CHECK(box.Path(python, {"--check-hash-based-pycs", "always", "-s"}) == Strings{"venv"});
  CHECK(box.Path(python, {}, {"PYTHONNOUSERSITE=yes"}) == Strings{"venv"});
  CHECK(box.Path(python, {}, {"PYTHONNOUSERSITE=0"}) == Strings{"venv", "home/.local"});
  CHECK(box.Path(python, {"-E"}, {"PYTHONNOUSERSITE=1", "PYTHONUSERBASE=base"}) ==
        Strings{"venv", "work/base"});
  CHECK(box.Path(box.Venv("sealed", false), {}) == Strings{"sealed"});
  CHECK(box.Path(kSystemPython, {}) == Strings{"home/.local"});

  CHECK_FALSE(ParsePythonFlags({"gcc", "-I"}).no_user_site);
  CHECK_FALSE(ParsePythonFlags({"python", "train.py", "-I"}).no_user_site);
  CHECK(box.Model({.invoked_as = {python}}, {"PYTHONPATH=:"}).python_path.empty());
}

TEST_CASE("a venv's base is found through links") {
  const PythonBox box;
  box.Link("linked", "/usr/bin");
  box.Link("commands/bin/python3", kSystemPython);
  for (const std::string home : {"linked", "commands/bin"}) {
    const std::string venv = Cat("from-", Basename(home));
    box.Site(venv);
    const std::string python = box.Venv(venv, true, box.Path(home));
    CHECK(box.Path(python, {}) == Strings{venv});
    CHECK(box.Model({.invoked_as = {python}}).base_prefixes == Strings{"/usr"});
  }
}

TEST_CASE(".pth files") {
  const PythonBox box;
  const std::string python = box.Venv("venv", false);
  const std::string site = box.Site("venv");
  const std::string overlay = box.Site("caf\xc3\xa9; it's");
  const std::string plain = box.Site("plain");
  for (const char* name : {"src", "nested", "unseen", "raw"}) box.Write(Cat(name, "/x"), "");
  box.Write(site + "/b.pth",
            Cat("# ", box.Path("unseen"), "\r\n\r\n../../../../src  \r\nmissing\r\n",
                box.Path(plain), "\n"));
  box.Write(
      site + "/a.pth",
      Cat("import site; site.addsitedir(__import__(\"os\").fsdecode(b\"",
          Replace(box.Path(overlay), "\xc3\xa9", "\\xc3\\xa9"), "\"));site.addsitedir( r'",
          box.Path("raw"), "' )\nimport site; False and site.addsitedir('", box.Path("unseen"),
          "')\nimport site; site.addsitedir('", box.Path("unseen"), "' + '/below')\n"));
  box.Write(overlay + "/back.pth", box.Path("nested") + "\n" + box.Path(site));
  box.Write(plain + "/unread.pth", box.Path("unseen"));
  CHECK(box.Path(python, {}) ==
        Strings{"venv", "caf\xc3\xa9; it's", "nested", "raw", "src", "plain"});

  // Python itself would recurse until it overflows.
  box.Write(overlay + "/loop.pth", Cat("import site; site.addsitedir('", box.Path(site), "')"));
  CHECK(box.Model({.invoked_as = {python}}).sites.size() == 6);
}

TEST_CASE("text that is cut short or computed adds no directory") {
  for (const char* argument : {"", "b", "'", "'/a", "'/a'", "'/a\\", "'/a\\x4", "'/\\x00')",
                               "'/\\xe9')", "f'{x}')", "os.getcwd())"}) {
    CHECK(ParsePth(Cat("import site; site.addsitedir(", argument)).empty());
  }
  CHECK(ParseEditableFinder("\nMAPPING = {'a': ").empty());
  CHECK(ParseEditableFinder("{'a': '/src/a'}").empty());
  CHECK(ParseEditableFinder("\nMAPPING: dict[str, str] = {'a': '/x/a', 'b.c': '/y/b/c', 'd': "
                            "'/z/renamed'}\nNAMESPACES = {'e': '/w/e'}") == Strings{"/x", "/y"});
}

TEST_CASE("the folder of pip install --target") {
  const PythonBox box;
  const auto sites = [&](std::string_view file) {
    return box.Model({.file = box.Write(file, "")}).sites;
  };
  CHECK(sites("vendor/engine/lib/libengine.so").empty());
  box.Write("vendor/engine-1.0.dist-info/RECORD", "");
  for (const char* file : {"engine/lib/libengine.so", "engine.libs/libx-1a2b.so.3", "_top.so"}) {
    CHECK(sites(Cat("vendor/", file)) == Strings{box.Path("vendor")});
  }
  CHECK(sites("vendor/another-project/libx.so").empty());
  std::filesystem::permissions(box.Path("vendor"), std::filesystem::perms(01777));
  CHECK(sites("vendor/engine/lib/libengine.so").empty());
}

}  // namespace
}  // namespace dlmend
