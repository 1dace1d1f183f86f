#include "memninja/profile/exchange.hpp"

#include <nlohmann/json.hpp>

#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

constexpr int kExchangeVersion = 1;
constexpr Bytes kMaxExchangeSize = 256 * kMiB;
constexpr std::size_t kMaxImportedSteps = 1024;

double number_within(const nlohmann::json& value, std::string_view name, double low, double high) {
  if (!value.is_number() || value < low || value > high) fail("'{}' must be a number from {} to {}", name, low, high);
  return value;
}

Profile profile_from(const nlohmann::json& entry) {
  const auto hash = [&](const char* name) {
    return leading_number<std::uint64_t>(entry.at("key").at(name).get_ref<const std::string&>(), 16);
  };
  Profile profile{.key = {hash("place"), hash("content"), hash("flags"), hash("variant"), hash("siblings"),
                          entry.at("name").get<std::string>().substr(0, 255), true},
                  .run = {}};
  profile.run.threads = static_cast<int>(number_within(entry.at("threads"), "threads", 1, 1024));
  profile.run.complete = entry.at("complete");
  profile.run.curve.duration = number_within(entry.at("seconds"), "seconds", 0, 1e7);
  const nlohmann::json& steps = entry.at("kib");
  if (!steps.is_array() || steps.empty() || steps.size() > kMaxImportedSteps)
    fail("'kib' must list 1 to {} numbers", kMaxImportedSteps);
  for (const nlohmann::json& kib : steps)
    profile.run.curve.steps.push_back(static_cast<Bytes>(number_within(kib, "kib", 0, UINT32_MAX)) * kKiB);
  return profile;
}

/// Takes each profile out of the document as soon as it is parsed, so that memory follows the profiles, not the JSON.
std::vector<Profile> profiles_from_json(std::string_view content) {
  using Step = nlohmann::json::parse_event_t;
  constexpr int kProfileDepth = 2;
  std::vector<Profile> profiles;
  const auto check_version = [](const nlohmann::json& version) {
    if (version != kExchangeVersion)
      fail("its version is {}, and this memninja reads version {}", version.dump().substr(0, 20), kExchangeVersion);
  };
  bool version_is_next = false;
  const auto document = nlohmann::json::parse(content, [&](int depth, Step step, nlohmann::json& parsed) {
    if (depth > 8) fail("it is nested too deeply");
    if (version_is_next && step == Step::value) check_version(parsed);
    version_is_next = depth == 1 && step == Step::key && parsed == "version";
    if (depth != kProfileDepth || step != Step::object_end) return true;
    profiles.push_back(profile_from(parsed));
    return false;
  });
  check_version(document.at("version"));
  if (document.at("profiles") != nlohmann::json::array()) fail("'profiles' must be a list of objects");
  return profiles;
}

}  // namespace

std::string profiles_to_json(const std::vector<Profile>& profiles) {
  std::string json = text(R"({{"version": {}, "profiles": [)", kExchangeVersion);
  for (const auto& [key, run] : profiles) {
    const auto hex = [](std::uint64_t hash) { return text("{:016x}", hash); };
    nlohmann::json entry = {
        {"name", key.name}, {"threads", run.threads}, {"complete", run.complete}, {"seconds", run.curve.duration}};
    entry["key"] = {{"place", hex(key.place)},
                    {"content", hex(key.content)},
                    {"flags", hex(key.flags)},
                    {"variant", hex(key.variant)},
                    {"siblings", hex(key.siblings)}};
    for (const Bytes step : run.curve.steps) entry["kib"].push_back(step / kKiB);
    json.append(json.ends_with('[') ? "\n" : ",\n")
        .append(entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  return json + "\n]}\n";
}

std::vector<Profile> read_profile_file(const std::string& path) {
  try {
    if (real_disk().identity(path).size > kMaxExchangeSize)
      fail("it is larger than {}", format_bytes(kMaxExchangeSize));
    const FileContent file = real_disk().read(path);
    if (file.error) throw Error(file.error.message());
    return profiles_from_json(file.bytes.view());
  } catch (const std::exception& error) {
    fail("cannot read profiles from '{}': {}", path, printable(std::string_view(error.what()).substr(0, 300)));
  }
}

}  // namespace memninja
