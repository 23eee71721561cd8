#include "catch.h"
#include "resolver/ldso/translations.h"
#include "resolver/pasted/scanner.h"
#include "resolver/render/explanations.h"
#include "sandbox.h"

namespace dlmend {
namespace {

Machine& TheMachine() {
  static Machine machine(Variables(), Machine::Knows::kMapAndMessages);
  return machine;
}

std::vector<LoggedFailure> Scan(std::string_view log) {
  LogScanner scanner(TheMachine().map.messages);
  size_t number = 0;
  for (const std::string& line : Split(log, '\n')) scanner.Scan(line, ++number);
  return scanner.failures();
}

TEST_CASE("glibc's text is found inside any wrapping") {
  const std::string error = "libx.so.1: cannot open shared object file: No such file or directory";
  for (const std::string& line :
       {error, "[rank3]: \x1b[31mImportError\x1b[0m: " + error, "[1,0]<stderr>:" + error,
        "OSError('" + error + "')", "(pid=7) Failed to load library liby.so with error: " + error,
        R"({"log":"a\nOSError: )" + error + R"(\n"})", Replace(error, " ", "\u00a0"),
        Replace(error, " ", "  "), "> " + Replace(error, ": ", ":\t")}) {
    INFO(line);
    const auto seen = Scan(line);
    REQUIRE(seen.size() == 1);
    CHECK(seen[0].error.kind == LoaderError::kNotFound);
    CHECK(seen[0].error.object == "libx.so.1");
  }
}

TEST_CASE("each of glibc's shapes") {
  const auto read = [](std::string_view line, LoaderError::Kind kind) {
    const auto seen = Scan(line);
    REQUIRE(seen.size() == 1);
    CHECK(seen[0].error.kind == kind);
    return Cat(seen[0].error.object, "|", seen[0].error.detail, "|", seen[0].error.user, "|",
               seen[0].program);
  };
  CHECK(read("smi: error while loading shared libraries: a.so: cannot open shared object file",
             LoaderError::kNotFound) == "a.so|||smi");
  CHECK(read("OSError: /my libs/a.so: file too short", LoaderError::kBadFile) ==
        "/my libs/a.so|file too short||");
  CHECK(read("p: symbol lookup error: /a.so: undefined symbol: f, version V",
             LoaderError::kUndefinedSymbol) == "/a.so|f||p");
  for (const char* comma : {",", ""}) {
    CHECK(read(Cat("/a.so: symbol f", comma,
                   " version V not defined in file b.so with link time reference"),
               LoaderError::kUndefinedSymbol) == "/a.so|f||");
  }
  CHECK(read("OSError: /b.so: version `V_1.2' not found (required by /a.so)",
             LoaderError::kVersionNotFound) == "/b.so|V_1.2|/a.so|");
  CHECK(read("OSError: /b.so: version ‘V’ not found (required by /a.so)",
             LoaderError::kVersionNotFound) == "/b.so|V|/a.so|");
  CHECK(read("./p: /b.so: version `V' not found (required by /a.so)",
             LoaderError::kVersionNotFound) == "/b.so|V|/a.so|./p");
  for (const char* cause : {"alignment not page-aligned", "address/offset not properly aligned",
                            "address/offset not page-aligned"}) {
    CHECK(read(Cat("/a.so: ELF load command ", cause), LoaderError::kOtherPageSize)
              .starts_with("/a.so|"));
  }
  CHECK(
      read("./p: CPU ISA level is lower than required", LoaderError::kOldCpu).starts_with("./p|"));
  CHECK(read("/p: cannot dynamically load executable", LoaderError::kIsProgram).starts_with("/p|"));
  CHECK(read("sh: /b.so: no version information available (required by sh)",
             LoaderError::kNoVersionInformation) == "/b.so||sh|");
  CHECK(read("/a.so: cannot allocate memory in static TLS block", LoaderError::kStaticTls)
            .starts_with("/a.so|"));
  CHECK(read("a.so: cannot enable executable stack as shared object requires",
             LoaderError::kExecutableStack)
            .starts_with("a.so|"));
  CHECK(read("a.so: failed to map segment from shared object", LoaderError::kCannotMap)
            .starts_with("a.so|"));
  CHECK(read("ERROR: ld.so: object '/a.so' from LD_PRELOAD cannot be preloaded (cannot open shared "
             "object file): ignored.",
             LoaderError::kCannotPreload) == "/a.so|||");
}

TEST_CASE("every translation is read as its English is") {
  std::string english;
  for (const std::string& line : Split(TranslationsText(), '\n')) {
    if (!line.starts_with('\t')) {
      english = line;
      continue;
    }
    INFO(line);
    const bool is_reason = english == "No such file or directory" || english == "Permission denied";
    const std::string start = is_reason ? "/a.so: cannot open shared object file: " : "/a.so: ";
    const LoaderError::Kind kind = FindLoaderError(start + english).kind;
    REQUIRE(kind != LoaderError::kNone);
    const LoaderError error = ParseDlerror(start + line.substr(1));
    CHECK(error.kind == kind);
    CHECK(error.object == "/a.so");
    CHECK(error.text == start + line.substr(1));
    const auto seen = Scan(Cat("OSError: ", start, line.substr(1)));
    REQUIRE(seen.size() == 1);
    CHECK(seen[0].error.kind == Scan(start + english)[0].error.kind);
  }
}

TEST_CASE("what frameworks print") {
  const auto code = [](std::string_view log) {
    const auto causes = DiagnosticsOf(TheMachine(), Explain(Scan(log), TheMachine()));
    return causes.size() == 1 ? causes[0].code : Cat(causes.size(), " causes");
  };
  CHECK(code("getting local rank failed\n--> Returned value No permission (-17)\norte_ess_init "
             "failed") == "mpi-initialised-twice");
  CHECK(code("RuntimeError: Error 803: system has unsupported display driver") ==
        "driver-mismatch");
  CHECK(code("mca_base_component_repository_open: unable to open mca_btl: libq.so: cannot open "
             "shared object file (ignored)") == "harmless");
  CHECK(code("Failed to load the backend extension: torch_npu") == "hidden-import");
  CHECK(code("libq.so: cannot open shared object file\nFailed to load the backend extension: "
             "torch_npu") == "missing");
  CHECK(code("gpu_device.cc:2342] Cannot dlopen some GPU libraries.") == "tensorflow-gpu");
  CHECK(code("ValueError: libcublas.so.*[0-9] not found in the system path []") == "torch-wheels");
  CHECK(code("CUDA Setup failed despite CUDA being available.") == "bitsandbytes");
  CHECK(
      code("OMP: Error #15: Initializing libiomp5.so, but found libomp.so already initialized.") ==
      "two-openmp-runtimes");
  CHECK(code("WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions.") == "xformers");
  CHECK(code("RuntimeError: Multiple libcudart libraries found: a and b") == "two-runtimes");
  CHECK(code("cuDNN Frontend warning: Multiple libcudart libraries found: a and b") == "harmless");
  CHECK(Scan("RuntimeError: Library libcublas.so.12 is not found or cannot be loaded")[0]
            .error.object == "libcublas.so.12");
  CHECK(code("epoch 3: loss 0.1, loaded shared library") == "0 causes");
  CHECK(Scan("The third-party dynamic library (libcudnn.so) that Paddle depends on")[0]
            .error.object == "libcudnn.so");
  CHECK(Scan("/a.so: undefined symbol: _ZN3c104cuda3fooEv")[0].message->name == "torch-abi");
}

TEST_CASE("a log with endless distinct failures stays bounded") {
  std::string log;
  for (int i = 0; i < 1000; ++i) Append(log, "lib", i, ".so: cannot open shared object file\n");
  CHECK(Scan(log).size() == LogScanner::kMostFailures);
}

}  // namespace
}  // namespace dlmend
