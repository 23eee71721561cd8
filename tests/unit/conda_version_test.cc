#include "resolver/packages/conda_version.h"

#include <fstream>

#include "catch.h"
#include "resolver/base/strings.h"
#include "resolver/packages/record_formats.h"

namespace dlmend {
namespace {

std::optional<bool> Meets(std::string_view version, std::string_view specification,
                          std::string_view build = "h0") {
  return CondaSpecification(specification).IsMetBy(version, build);
}

TEST_CASE("conda's versions have conda's order") {
  const Strings order = {"0.4.1.rc",   "0.4.1",    "0.5a1",      "0.5",    "0.9.6",    "0.960923",
                         "1.1dev1",    "1.1_",     "1.1a1",      "1.1w",   "1.1.0rc1", "1.1",
                         "1.1.0post1", "1.1post1", "1996.07.12", "1!0.4.1"};
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = 0; j < order.size(); ++j) {
      INFO(order[i] << " against " << order[j]);
      CHECK(Meets(order[i], "x >=" + order[j]) == (i >= j));
    }
  }
}

TEST_CASE("conda's specifications") {
  CHECK(Meets("1.1.1w", "openssl >=3.0.7,<4.0a0") == false);
  CHECK(Meets("1.1.1w", "openssl=1.1") == true);
  CHECK(Meets("1.10", "x 1.1.*") == false);
  CHECK(Meets("1.1.2", "x 1.1") == false);
  CHECK(Meets("3", "x <2|>=3") == true);
  CHECK(Meets("1.14", "hdf5 >=1.14 mpi_openmpi_*", "nompi_h0") == false);
  CHECK_FALSE(Meets("1..2", "x >1").has_value());
  CHECK_FALSE(
      CondaSpecification("openssl=1.1").CanAgreeWith(CondaSpecification("openssl >=3.2,<4.0a0")));
  CHECK(CondaSpecification("hdf5 >=1.14 mpi_*").Argument() == "hdf5 >=1.14 mpi_*");
  CHECK(CondaSpecification("--prefix /").Argument().empty());
}

TEST_CASE("a record's address is given without its secrets") {
  CHECK(AddressInCondaRecord(
            R"({"url": "https://ada:pw@example.org/t/tk-1/lab/noarch/a-1-0.conda"})", "url") ==
        "https://example.org/lab/noarch/a-1-0.conda");
  CHECK(AddressInCondaRecord(R"({"channel": "--offline"})", "channel").empty());
}

// tests/real gives it lines of specification, version, build and conda's own verdict.
TEST_CASE("the verdicts of conda's MatchSpec", "[.matchspec]") {
  const char* path = getenv("VERDICTS");
  REQUIRE(path != nullptr);
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const Strings fields = Split(line, '\t');
    INFO(line);
    CHECK(Meets(fields.at(1), fields.at(0), fields.at(2)) == (fields.at(3) == "True"));
  }
}

}  // namespace
}  // namespace dlmend
