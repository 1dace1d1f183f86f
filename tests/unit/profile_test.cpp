// Keys, the store, estimates and exported profiles.

#include "memninja/profile/database.hpp"
#include "memninja/profile/estimator.hpp"
#include "memninja/profile/exchange.hpp"
#include "support.hpp"

namespace memninja {

namespace {

constexpr std::string_view kKernel = "__global__ void kernel() {}";
constexpr std::string_view kPipRoot = "/tmp/pip-install-_zj3idbp/demo_8ccc0123456789abcdef0123456789ab";

JobKey key_for(std::string_view root, std::string_view flags = "-arch=sm_80", std::string_view file = "a.cu",
               std::string_view content = kKernel) {
  const CommandInfo command = read_command(text("nvcc -I{0}/include {1} -c {0}/src/{2}", root, flags, file));
  return make_key({command, text("{}/build", root), "cuda", text("{}.o", file), {}, content, std::ssize(content)});
}

Observation run_of(Bytes peak, int threads = 1, bool complete = true) {
  return {threads, {10, {peak / 2, peak}}, complete};
}

Bytes peak_of(const Estimate& estimate) { return std::max(estimate.curve.peak(), estimate.at_least); }

}  // namespace

TEST_CASE("an estimate falls back from the file to other flags, to siblings, to the command") {
  Estimator estimator("", {});
  estimator.record(key_for(kPipRoot), run_of(kGiB));
  const auto basis = [&](const JobKey& key) { return estimator.estimate(key, kMiB).basis; };

  CHECK(basis(key_for("/tmp/pip-install-2wnenv5u/demo_ffff0123456789abcdef0123456789ab")) == Basis::kMeasured);
  CHECK(basis(key_for("/home/user/checkout")) == Basis::kMeasured);
  CHECK(basis(key_for(kPipRoot, "-arch=sm_80 -DVERSION=2")) == Basis::kMeasured);
  CHECK(basis(key_for(kPipRoot, "-arch=sm_80", "a.cu", "// The same file, edited.")) == Basis::kMeasured);
  CHECK(basis(key_for(kPipRoot, "-arch=sm_90")) == Basis::kOtherFlags);
  CHECK(basis(key_for(kPipRoot, "-arch=sm_80", "b.cu")) == Basis::kSiblings);
  CHECK(basis(key_for("/home/user/another", "-arch=sm_80", "a.cu", "// Another project's file.")) == Basis::kCommand);
}

TEST_CASE("a killed run only raises an estimate") {
  Estimator estimator("", {});
  const JobKey key = key_for(kPipRoot);
  estimator.record(key, run_of(kGiB));
  estimator.record(key, run_of(100 * kMiB, 1, false));
  CHECK(peak_of(estimator.estimate(key, kMiB)) == kGiB);
  estimator.record(key, run_of(2 * kGiB, 1, false));
  CHECK(peak_of(estimator.estimate(key, kMiB)) >= 2 * kGiB);
}

TEST_CASE("a curve keeps a short spike however long the job runs") {
  CurveRecorder recorder;
  for (int i = 1; i <= 10'000; ++i) recorder.add(i, i == 7'000 ? kGiB : kMiB);
  const Curve curve = recorder.finish(10'000);
  CHECK(curve.steps.size() <= CurveRecorder::kMaxSteps);
  CHECK(curve.peak_between(6'900, 7'100) == kGiB);
  CHECK(curve.peak_between(0, 6'000) == kMiB);
}

TEST_CASE_FIXTURE(Scratch, "a corrupt store is set aside and a new one begun") {
  write("profiles.db", std::string(5000, 'x'));
  ProfileStore(path("profiles.db")).save({key_for(kPipRoot), run_of(kGiB)});
  CHECK(ProfileStore(path("profiles.db")).all().size() == 1);
  CHECK(std::ranges::count_if(list_directory(root()), [](const std::string& file) {
          return contains(file, "corrupt") && real_disk().identity(file).size == 5000;
        }) == 1);
}

TEST_CASE_FIXTURE(Scratch, "what is learnt while the store is locked is saved later") {
  ProfileStore store(path("profiles.db"));
  {
    Database other(path("profiles.db"));
    other.run("BEGIN EXCLUSIVE");
    store.save({key_for(kPipRoot), run_of(kGiB)});
    CHECK(store.find(key_for(kPipRoot)).runs.empty());
  }
  store.save({key_for(kPipRoot, "-O3", "b.cu"), run_of(kGiB)});
  CHECK(ProfileStore(path("profiles.db")).all().size() == 2);
}

TEST_CASE_FIXTURE(Scratch, "a store that was locked when it was opened is saved to later") {
  ProfileStore(path("profiles.db")).save({key_for(kPipRoot), run_of(kGiB)});
  {
    auto other = std::make_unique<Database>(path("profiles.db"));
    other->run("BEGIN EXCLUSIVE");
    ProfileStore store(path("profiles.db"));
    store.save({key_for(kPipRoot, "-O3", "b.cu"), run_of(kGiB)});
    other.reset();
  }
  CHECK(ProfileStore(path("profiles.db")).all().size() == 2);
}

TEST_CASE_FIXTURE(Scratch, "stages survive the store and an export") {
  Observation run = run_of(kGiB);
  run.stages = {{"cudafe++", "", {}, 0, {1, {kMiB}}}, {"cicc", "sm_80", {0}, 0.5, {2, {kGiB}}}};
  ProfileStore(path("profiles.db")).save({key_for(kPipRoot), run});
  write("profiles.json", profiles_to_json(ProfileStore(path("profiles.db")).all()));
  const std::vector<Stage> stages = read_profile_file(real_disk(), path("profiles.json")).at(0).run.stages;
  CHECK((duration_of(stages) == 3.5 && stages.at(1).architecture == "sm_80" && stages[1].curve.peak() == kGiB));
}

TEST_CASE_FIXTURE(Scratch, "a later version's store is left alone") {
  Database(path("profiles.db")).run("PRAGMA user_version = 99");
  ProfileStore store(path("profiles.db"));
  store.save({key_for(kPipRoot), run_of(kGiB)});
  CHECK(contains(store.trouble(), "later"));
  CHECK(Database(path("profiles.db")).number("SELECT count(*) FROM sqlite_master") == 0);
}

TEST_CASE_FIXTURE(Scratch, "the store stays bounded") {
  constexpr Bytes kCapacity = 256 * kKiB;
  for (std::uint64_t build = 0; build < 40; ++build) {
    std::vector<Profile> profiles;
    for (std::uint64_t job = 1000 * build; job < 1000 * build + 100; ++job)
      profiles.push_back({{job, job}, {1, {1, std::vector<Bytes>(100, kMiB)}}});
    ProfileStore(path("profiles.db"), kCapacity).save_all(profiles);
  }
  CHECK(real_disk().identity(path("profiles.db")).size < 2 * kCapacity);
  CHECK_FALSE(ProfileStore(path("profiles.db")).find({39'099, 39'099}).runs.empty());
}

TEST_CASE_FIXTURE(Scratch, "exported profiles come back whole") {
  write("profiles.json", profiles_to_json({{key_for(kPipRoot), run_of(kGiB, 2)}}));
  Estimator estimator("", read_profile_file(real_disk(), path("profiles.json")));
  CHECK(peak_of(estimator.estimate(key_for("/elsewhere"), kMiB)) == kGiB);
}

TEST_CASE_FIXTURE(Scratch, "a bad profile file gets a message") {
  std::string negative = profiles_to_json({{key_for(kPipRoot), run_of(kGiB)}});
  negative.insert(negative.find("1048576"), "-");
  for (const std::string& content :
       {std::string(), std::string("[]"), std::string(100'000, '['), negative, std::string("{\n,"),
        std::string("[1e999]"), std::string(R"({"version": 1, "profiles": [{}]})"),
        std::string(R"({"version": 2, "profiles": []})"), std::string(R"({"version": 1, "profiles": [1]})")}) {
    write("bad.json", content);
    const std::string message = error_of([&] { read_profile_file(real_disk(), path("bad.json")); });
    CHECK((contains(message, "bad.json") && !contains(message, "json.exception")));
  }
}

}  // namespace memninja
