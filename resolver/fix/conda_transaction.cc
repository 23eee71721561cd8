#include "resolver/fix/conda_transaction.h"

#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"
#include "resolver/render/json.h"

namespace dlmend {

CondaTransaction ParseCondaTransaction(std::string_view output) {
  Json root = Json::parse(output, nullptr, /*allow_exceptions=*/false);
  CondaTransaction transaction;
  if (!root.is_object() || !root["actions"].is_object()) return transaction;
  Json& actions = root["actions"];
  const auto text = [](Json& package, const char* key) {
    return package.is_object() && package[key].is_string() ? package[key].get<std::string>() : "";
  };
  for (Json& each : actions["LINK"]) {
    const std::string checksum = text(each, "sha256");
    transaction.linked.push_back(Cat(text(each, "name"), " ", text(each, "version"),
                                     checksum.empty() ? "" : " SHA256:", checksum));
  }
  for (Json& each : actions["UNLINK"]) transaction.unlinked.push_back(text(each, "name"));
  for (Json& each : actions["FETCH"]) {
    if (each.is_object() && each["size"].is_number_unsigned())
      transaction.bytes += each["size"].get<uint64_t>();
  }
  return transaction;
}

}  // namespace dlmend
