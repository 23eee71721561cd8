#include <algorithm>

#include "catch.h"
#include "resolver/cures/linux_distribution.h"
#include "resolver/cures/symbols.h"
#include "resolver/map/map_sources.h"
#include "resolver/packages/records.h"
#include "sandbox.h"

namespace dlmend {
namespace {

TEST_CASE("versions are ordered as PEP 440 orders them") {
  const Strings order = {"0.9", "1.0.dev1",  "1.0a1.dev2", "1.0a1", "1.0b2", "1.0rc1",
                         "1.0", "1.0.post1", "1.0.1",      "1.10",  "1!0.1"};
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = 0; j < order.size(); ++j) {
      INFO(order[i] << " against " << order[j]);
      CHECK(Satisfies(order[i], ">=" + order[j]) == (i >= j));
      CHECK(Satisfies(order[i], "==" + order[j]) == (i == j));
    }
  }
  CHECK(Satisfies("2.6.0+cu124", "==2.6"));
  CHECK_FALSE(Satisfies("2.6.0+cu124", "==2.6.0+cpu"));
  CHECK(Satisfies("8.9.7.29", "==8.*,!=8.8.*"));
  CHECK(Satisfies("9.5", "~=9.1"));
  CHECK_FALSE(Satisfies("9.5", "~=9.1.0"));
  CHECK_FALSE(Satisfies("2.0rc1", "<2"));
  CHECK_FALSE(Satisfies("2.0.post1", ">2"));
  CHECK(Satisfies("1.0-1", "==1.0.post1"));
  CHECK_FALSE(Satisfies("1.0-1", "==1.0"));
  CHECK_FALSE(Satisfies("1.0rc1-2.dev3", ">=1.0rc1.post2"));
  CHECK_FALSE(Satisfies("2.1", ">=3.0-1"));
  CHECK(Satisfies("not a version", "==1"));
}

TEST_CASE("two specifiers agree if some version meets both") {
  CHECK(CanAgree("==9.*", ">=9.1,<10"));
  CHECK(CanAgree(">12.4.127", "==12.*"));
  CHECK(CanAgree("", "==1.2"));
  CHECK_FALSE(CanAgree("==8.*", "==9.1.0.70"));
  CHECK_FALSE(CanAgree(">12.4.127", "==12.4.127"));
}

TEST_CASE("a requirement is a name, extras and a specifier, or else nothing") {
  const auto text = [](const char* line) {
    return Requirement::Parse(line).value_or(Requirement()).Text();
  };
  CHECK(text("Torch_NPU (>= 2.5, <3) ; os_name == 'posix'") == "torch-npu>=2.5,<3");
  CHECK(text("jax[cuda12, k8s]==0.4.*") == "jax[cuda12,k8s]==0.4.*");
  for (const char* bad :
       {"", "--index-url=x", "torch @ file:///x", "torch==$(id)", "a==1 --pre=x", "a[b"}) {
    CHECK(text(bad).empty());
  }
}

TEST_CASE("markers") {
  const auto holds = [](const std::string& marker, const char* extra = "") {
    return Requirement{.marker = marker}.Applies("3.11", extra);
  };
  CHECK(holds(Cat(R"(platform_system == "Linux" and platform_machine == ")", kHostArch, "\"")));
  CHECK(holds("python_version >= '3.9' and (sys_platform == 'win32' or 'lin' in sys_platform)"));
  CHECK(holds("platform_machine not in 'ppc64le s390x'"));
  CHECK_FALSE(holds("python_version < '3.9'"));
  CHECK_FALSE(holds("extra == 'cuda'"));
  CHECK(holds("extra == 'With_CUDA'", "with-cuda"));
  CHECK_FALSE(holds("os_name == 'posix' and"));
  CHECK_FALSE(holds(std::string(1000, '(')));
}

TEST_CASE("METADATA ends at its first empty line") {
  const Metadata metadata = ParseMetadata(
      "Name: a\nLicense: text\n Requires-Dist: quoted\nrequires-dist: b>=1;\n  extra == 'x'\n"
      "Requires-Dist: ???\nProvides-Extra: X\n\nRequires-Dist: readme\n");
  REQUIRE(metadata.requirements.size() == 1);
  CHECK(metadata.requirements[0].Text() == "b>=1");
  CHECK(metadata.requirements[0].Applies("3.11", "x"));
  CHECK(metadata.extras == Strings{"x"});
}

TEST_CASE("python_full_version has a third number") {
  const Requirement old =
      Requirement::Parse("a; python_full_version < '3.10.2' and python_version == '3.10'").value();
  CHECK(old.Applies("3.10.1"));
  CHECK_FALSE(old.Applies("3.10.12"));
  CHECK_FALSE(old.Applies("3.10"));
}

TEST_CASE("paths in pip's and conda's records") {
  CHECK(PathsInRecord("a/b.so,sha256=x,1\na.py,sha256=.so,2\n\"c,\"\"d\"\".so.1\",,\ne.so",
                      ".so") == Strings{"a/b.so", "c,\"d\".so.1", "e.so"});
  const char* record =
      R"({"depends": ["tbb >=2020.2", 7], "files" : ["lib/[a].so", "bin/b", "lib/\u5e93.so"],
                           "paths_data": [{"_path": "lib/[a].so"}]})";
  CHECK(PathsInCondaRecord(record, ".so") == Strings{"lib/[a].so", "lib/库.so"});
  CHECK(ParseCondaDepends(record) == Strings{"tbb >=2020.2"});
  CHECK(ParseCondaDepends(R"({"depends": ["tbb)").empty());
}

TEST_CASE("records are read however they were saved, and a bad one costs only itself") {
  const Sandbox box;
  box.Write("site/Saved_Oddly-1.0.dist-info/METADATA",
            "\xef\xbb\xbfRequires-Dist: b==2\r\n\r\nRequires-Dist: c\r\n");
  box.Write("site/Saved_Oddly-1.0.dist-info/RECORD", "\xef\xbb\xbfother/liba.so.1,,\r\n");
  box.Write("site/huge-1.0.dist-info/RECORD", "other/liba.so.1,,\n");
  box.Execute({"truncate", "-s", "8G", box.Path("site/huge-1.0.dist-info/RECORD")}, {});
  box.Execute({"mkfifo", box.Path("site/huge-1.0.dist-info/METADATA")}, {});
  box.Write("site/--pre-1.dist-info/RECORD", "other/liba.so.1,,\n");
  const std::string library = box.Write("site/other/liba.so.1", "");
  FileSystem fs;
  PackageRecords records({box.Path("site")}, {}, fs);
  const auto owners = records.WheelsWith(library);
  REQUIRE(owners.size() == 1);
  CHECK(owners[0]->name == "saved-oddly");
  CHECK(records.MetadataOf(*owners[0]).requirements.size() == 1);
  CHECK(records.MetadataOf(*records.Find(Installer::kPip, "huge")).requirements.empty());
}

TEST_CASE("every row of Debian's table can be found") {
  const DebianTable table(DebianTable::BuiltInText(), "12");
  Strings rows = Split(Trim(DebianTable::BuiltInText()), '\n');
  std::erase_if(rows, [](const std::string& row) { return row.starts_with('#'); });
  REQUIRE(rows.size() > 1700);
  CHECK(std::ranges::is_sorted(rows));
  const auto is_lost = [&](const std::string& row) {
    const Strings words = Split(row, ' ');
    return table.PackageOf(words[0]).empty() !=
           (words[std::min<size_t>(2, words.size() - 1)] == "-");
  };
  CHECK(std::ranges::count_if(rows, is_lost) == 0);
  CHECK(table.PackageOf("libpython3.11.so.1.0") == "libpython3.11");
  CHECK(table.PackageOf("").empty());
  CHECK(table.PackageOf("zzz.so.1").empty());
  CHECK(PolicyName("libFoo_bar2.so.3") == "libfoo-bar2-3");
}

TEST_CASE("each system names a library's package in its own way") {
  const PackageFacts facts = LoadPackageFacts({});
  const auto answer = [&](const char* os_release, const char* library) {
    const LinuxDistribution::Answer found =
        LinuxDistribution(os_release, facts).PackageFor(library);
    if (found.kind == LinuxDistribution::Answer::kNotInRelease)
      return "instead " + absl::StrJoin(found.instead, " ");
    return (found.kind == LinuxDistribution::Answer::kGuess ? "guess " : "") + found.package;
  };
  const char* debian = "ID=debian\nVERSION_ID=\"12\"\n";
  CHECK(answer(debian, "libglib-2.0.so.0") == "libglib2.0-0");
  CHECK(answer(debian, "libGL.so") == "libgl-dev");
  CHECK(answer(debian, "libssl.so.1.1") == "instead libssl.so.3");
  CHECK(answer(debian, "libunheard.so.4") == "guess libunheard4");
  CHECK(answer(debian, "-oDebug.so.1").empty());
  CHECK(answer("ID=debian\nVERSION_ID=11", "libssl.so.1.1") == "libssl1.1");
  CHECK(answer("ID=debian\nVERSION_ID=13", "libglib-2.0.so.0") == "libglib2.0-0t64");
  CHECK(answer("ID=ubuntu\nVERSION_ID=22.04", "libasound.so.2") == "libasound2");
  CHECK(answer("ID=ubuntu\nVERSION_ID=22.04", "libavutil.so.56") == "guess libavutil56");
  CHECK(answer("ID=ubuntu\nVERSION_ID=24.04", "libasound.so.2") == "libasound2t64");
  CHECK(answer("ID=ubuntu\nVERSION_ID=26.04", "libjpeg.so.8") == "libjpeg8");
  CHECK(answer("ID=linuxmint\nID_LIKE='ubuntu debian'\nVERSION_ID=22\nUBUNTU_CODENAME=noble",
               "libasound.so.2") == "libasound2t64");
  CHECK(answer("ID=\"openEuler\"\nVERSION_ID=\"24.03\"", "libGL.so.1") == "libGL.so.1()(64bit)");
  CHECK(answer("ID=rocky\nID_LIKE=\"rhel centos fedora\"", "libGL.so") ==
        "guess /usr/lib64/libGL.so");
  CHECK(answer("ID=rocky\nID_LIKE=rhel", "libpcre.so.3") == "guess libpcre.so.3()(64bit)");
  CHECK(answer("ID=ubuntu\nVERSION_ID=24.04", "libicuuc.so.74") == "guess libicu74");
  CHECK(answer("ID=ubuntu\nVERSION_ID=24.04", "libxml2.so.2") == "libxml2");
  CHECK(answer("ID=ubuntu\nVERSION_ID=26.04", "libxml2.so.2") == "instead ");
  CHECK(answer("ID=ubuntu\nVERSION_ID=26.04", "libtiff.so.6") == "guess libtiff6");
  CHECK(answer("ID=kylin\nVERSION_ID=V10", "libGL.so.1") == "libGL.so.1()(64bit)");
  CHECK(answer("ID=kylin\nID_LIKE=debian\nVERSION_ID=v10", "libGL.so.1") == "libgl1");
  CHECK(answer("ID=nixos", "libGL.so.1").empty());
}

TEST_CASE("a version template counts from the other package's version") {
  CHECK(Lookup({{"2.*", "0.{minor+15}.*"}, {"*", "none"}}, "2.6.0", "2.6.0") == "0.21.*");
  CHECK(LookupLibrary({{"libicu*", "icu={major}"}}, "libicuuc.so.58.2") == "icu=58");
}

TEST_CASE("symbols are demangled, within bounds") {
  CHECK(Demangled("_ZN2at4_ops9fft_irfft4callERKNS_6TensorE") ==
        "at::_ops::fft_irfft::call(at::Tensor const&)");
  CHECK(Demangled("ncclCommRegister") == "ncclCommRegister");
  CHECK(Demangled("_Z") == "_Z");
  // Each parameter is a pair of the one before: 2^30 names in all.
  std::string doubling = "_ZN1a1fESt4pairIiiE";
  for (const char id : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTU")) {
    Append(doubling, "S0_IS", std::string(1, id), "_S", std::string(1, id), "_E");
  }
  CHECK(Demangled(doubling) == "a::f(...)");
}

TEST_CASE("a function of the other C++ ABI is told from another overload") {
  const Sandbox box;
  LibraryFiles files;
  const auto& elf =
      files
          .Open(box.Library(
              "libold.so",
              {.source = "void _ZN3c104FailEPKcRKSs(void) {} void _ZN3c104WarnEPKc(void) {}"}))
          .elf;
  const std::string text = "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
  CHECK(DefinesForOtherAbi(*elf, "_ZN3c104FailEPKc" + text));
  CHECK_FALSE(DefinesForOtherAbi(*elf, "_ZN3c104WarnEPKc" + text));
  CHECK(Resemblance(*elf, "_ZN3c105OtherEv") > 0);
  CHECK(Resemblance(*elf, "_ZN2at5OtherEv") == 0);
}

}  // namespace
}  // namespace dlmend
