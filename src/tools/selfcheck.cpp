// `-t selfcheck`: tries each thing that memninja relies on, on a small process of its own.

#include <algorithm>
#include <thread>

#include "memninja/base/arguments.hpp"
#include "memninja/base/file_path.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/shell_words.hpp"
#include "memninja/platform/private_files.hpp"
#include "memninja/platform/process_control.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/platform/system_memory.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

constexpr Bytes kSubjectSize = 32 * kMiB;
constexpr Seconds kSubjectPatience = 20;

void rest(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

/// The process that is tried. It appends to `beats` for as long as the file at `path` exists, and then checks its
/// memory.
int serve_as_subject(Disk& disk, const std::string& path) {
  std::vector<std::uint32_t> numbers(kSubjectSize / sizeof(std::uint32_t));
  // They compress about as well as a compiler's memory.
  const auto number_at = [&](const std::uint32_t& number) {
    return static_cast<std::uint32_t>(&number - numbers.data()) / 64;
  };
  for (std::uint32_t& number : numbers) number = number_at(number);
  const auto file = disk.open_for_append("beats");
  for (; disk.mtime(path) != 0; rest(2)) file->append(".");
  return std::ranges::all_of(numbers, [&](const std::uint32_t& number) { return number == number_at(number); }) ? 0 : 1;
}

int die_once(Disk& disk, const std::string& mark) {
  if (disk.mtime(mark) != 0) return 0;
  disk.write(mark, "");
  return ExitStatus::killed().code;
}

template <class Condition>
bool comes_true(Condition&& condition) {
  for (const Seconds end = monotonic_now() + kSubjectPatience; monotonic_now() < end; rest(2)) {
    if (condition()) return true;
  }
  return false;
}

class SelfCheck {
 public:
  explicit SelfCheck(Disk& disk) : disk_(disk) {
    const std::vector<std::string> places = private_places(std::nullopt);
    if (places.empty()) fail("there is no temporary directory to work in");
    directory_ = text("{}/selfcheck-{}", places.front(), own_process().value);
    disk_.make_directory(directory_);
    change_directory(directory_);
    append_shell_quoted(self_, with_backslashes(own_executable()));
  }
  SelfCheck(const SelfCheck&) = delete;
  SelfCheck& operator=(const SelfCheck&) = delete;
  ~SelfCheck() {
    std::error_code ignored;
    // Windows removes no directory that a process works in.
    std::filesystem::current_path("..", ignored);
    std::filesystem::remove_all(file_path(directory_), ignored);
  }

  [[nodiscard]] Abilities abilities() const { return control_->abilities(Trial::kWithDisk); }

  // Each returns what it saw instead, or nothing if the thing works.

  std::string measure() {
    return with_subject([&](ProcessId subject) {
      const Bytes size = resident(subject);
      return size > scaled(kSubjectSize, 0.9)
                 ? ""
                 : text("a process of {} showed {}", format_bytes(kSubjectSize), format_bytes(size));
    });
  }

  std::string hold() {
    return with_subject([&](ProcessId subject) -> std::string {
      control_->hold({{subject, true}});
      const bool has_stopped = comes_true([&] {
        const Bytes before = disk_.identity("beats").size;
        rest(200);
        return disk_.identity("beats").size == before;
      });
      return has_stopped ? "" : "a held process went on";
    });
  }

  std::string park() {
    if (!abilities().can_park()) return abilities().obstacle_to_parking;
    return with_subject([&](ProcessId subject) {
      control_->hold({{subject}});
      control_->park(subject, kUnlimited);
      return after_move(subject, [&] { return control_->state(subject); });
    });
  }

  std::string page() {
    if (!abilities().can_page()) return abilities().reason_not_to_page();
    return with_subject([&](ProcessId subject) {
      control_->page_out(subject, kUnlimited);
      return after_move(subject, [&] { return control_->paging(subject); });
    });
  }

  /// The compiler is a copy of this program, which ends as if killed the first time.
  std::string retry() {
    const std::string compiler = text("./cc{}", kProgramSuffix);
    std::filesystem::copy_file(file_path(own_executable()), file_path(compiler));
    disk_.write("build.ninja", text("rule cc\n  command = {} -t selfcheck --die-once a.c\nbuild a.o: cc\n", compiler));
    return start(self_, {{kOnWindows ? "LOCALAPPDATA" : "XDG_CACHE_HOME", directory_}}) && succeeds()
               ? ""
               : "a build whose compiler was killed once failed";
  }

 private:
  ProcessId start(const std::string& command, const Variables& variables = {}) {
    return subprocesses_->start(JobId{0}, command, false, variables).process;
  }

  bool succeeds() {
    std::vector<Subprocesses::Exit> exits;
    return comes_true([&] { return !(exits = subprocesses_->wait(0.1)).empty(); }) && exits.front().status.succeeded();
  }

  Bytes resident(ProcessId process) {
    tree_->refresh();
    return tree_->measure_alone(process).resident;
  }

  template <class ReadState>
  std::string after_move(ProcessId subject, ReadState&& read_state) {
    auto state = read_state();
    comes_true([&] { return !state.is_moving || !(state = read_state()).is_moving; });
    return resident(subject) < kSubjectSize / 2 ? "" : state.obstacle.empty() ? "it freed no memory" : state.obstacle;
  }

  /// What `attempt` returns. The subject must also end with its memory intact.
  template <class Attempt>
  std::string with_subject(Attempt&& attempt) {
    disk_.write("beats", "");
    disk_.write("alive", "");
    const ProcessId subject = start(text("{}{} -t selfcheck --subject alive", kOnWindows ? "" : "exec ", self_));
    const bool has_started = subject && comes_true([&] { return disk_.identity("beats").size > 0; });
    const std::string obstacle = has_started ? attempt(subject) : "no process could be started to try it on";
    if (subject) control_->release(subject);
    disk_.remove("alive");
    return (subject && succeeds()) || !obstacle.empty() ? obstacle : "the process did not end with its memory intact";
  }

  Disk& disk_;
  std::string directory_;
  std::string self_;
  std::unique_ptr<Subprocesses> subprocesses_ = make_subprocesses("");
  std::unique_ptr<ProcessTree> tree_ = make_process_tree();
  std::unique_ptr<ProcessControl> control_ = make_process_control([](ProcessId, bool) {});
};

}  // namespace

int tools::selfcheck(ToolCall& call) {
  if (call.arguments.size() == 2 && call.arguments[0] == "--subject")
    return serve_as_subject(call.disk, call.arguments[1]);
  if (call.arguments.size() == 2 && call.arguments[0] == "--die-once") return die_once(call.disk, call.arguments[1]);
  Arguments arguments("memninja -t selfcheck", "Tries what memninja relies on, and says what works on this machine.");
  if (!arguments.parse(call.arguments)) return 0;

  const MemoryLevel level = make_system_memory()->read(monotonic_now()).tightest();
  print(text("{} of {} is free, by {}.\n", format_bytes(level.free()), format_bytes(level.limit), level.source));
  SelfCheck check(call.disk);
  bool all_work = true;
  const auto show = [&](std::string_view name, const std::string& obstacle, std::string_view consequence,
                        const std::string& remark = "") {
    all_work = all_work && obstacle.empty();
    print(text("{:<18} {}\n", name,
               obstacle.empty() ? "works" + remark : text("does not work: {}. {}", obstacle, consequence)));
    flush_stdout();
  };
  const std::string no_disk = check.abilities().obstacle_to_disk;
  show("measuring", check.measure(), "memninja cannot keep a build within the limit");
  show("holding", check.hold(), "Jobs can only be kept from starting");
  show("parking", check.park(), "Compiles are ended and run again instead",
       no_disk.empty() ? "" : ", but only into compressed RAM: " + no_disk);
  // On Windows, the page file does that.
  if (!kOnWindows) show("running from disk", check.page(), "A file that does not fit alone fails");
  show("retrying", check.retry(), "A compile that is killed fails the build");
  return all_work ? 0 : 1;
}

}  // namespace memninja
