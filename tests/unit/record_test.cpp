// Writing and reading the record.

#include "memninja/record/record_file.hpp"
#include "support.hpp"

namespace memninja {

namespace {

RecordedJob recorded(std::uint32_t id, std::vector<std::uint32_t> needs, const std::string& output, Interval time) {
  return {.id = id,
          .needs = std::move(needs),
          .output = output,
          .runs = {{time, 1, Outcome::kSucceeded, kMiB}},
          .curve = {time.to - time.from, {kMiB}}};
}

}  // namespace

TEST_CASE_FIXTURE(Scratch, "a record that was cut short is read in dependency order") {
  {
    RecordWriter writer({path("record")}, {});
    writer.add(recorded(9, {}, "slow\xff", {0, 5}));
    writer.add(recorded(7, {}, "quick", {0, 1}));
    writer.add(recorded(2, {4}, "link", {5, 6}));
    writer.add(RecordedJob{.id = 4, .needs = {7, 9, 99}});
  }
  real_disk().open_for_append(path("record"))->append(R"({"job":1,"nee)");

  BuildRecord record = read_record(real_disk(), path("record"));
  const auto critical_outputs = [&] {
    std::string names;
    for (const std::uint32_t id : record.critical_path()) names += record.jobs[id].output + " ";
    return names;
  };
  CHECK(critical_outputs() == "slow\xEF\xBF\xBD link ");
  record.append({{.started = 10}, {recorded(0, {}, "later", {0, 1})}});
  CHECK(critical_outputs().ends_with("link later "));
  CHECK(record.duration() == 11);
}

TEST_CASE_FIXTURE(Scratch, "a record with an impossible number is refused by its line") {
  RecordWriter({path("record")}, {}).add(recorded(0, {}, "a", {0, 7}));
  const std::string good(real_disk().read(path("record")).bytes.view());
  for (const char* seconds : {"-1", "1e300", "null"}) {
    std::string bad = good;
    write("record", bad.replace(bad.find("7.0", bad.find("seconds")), 3, seconds));
    CHECK(contains(error_of([&] { read_record(real_disk(), path("record")); }),
                   "record:2: the record is damaged: 'seconds'"));
  }
}

}  // namespace memninja
