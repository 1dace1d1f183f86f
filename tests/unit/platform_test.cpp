// The Linux layer, mostly on fake copies of the kernel's files.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "../../src/platform/linux/tracing/mappings.hpp"
#include "memninja/base/error.hpp"
#include "memninja/platform/jobserver.hpp"
#include "memninja/platform/private_files.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/system_memory.hpp"
#include "support.hpp"

namespace memninja {

namespace {

/// A machine with 16 GiB, of which 12 are available.
struct FakeKernel : Scratch {
  FakeKernel() {
    write("proc/meminfo",
          "MemTotal: 16777216 kB\nMemFree: 1 kB\nMemAvailable: 12582912 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n");
  }

  void mount(std::string_view membership, std::string_view mounted, std::string_view type) const {
    write("proc/self/cgroup", membership);
    write("proc/self/mountinfo",
          text("1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {} /c\\040g rw shared:1 - {}\n", mounted, type));
  }

  [[nodiscard]] MemoryLevel tightest() const { return make_system_memory(root())->read(0).tightest(); }
};

}  // namespace

TEST_CASE_FIXTURE(FakeKernel, "without cgroup files the machine is the limit") {
  CHECK(tightest().free() == 12 * kGiB);
}

TEST_CASE_FIXTURE(FakeKernel, "in cgroup v2 the tightest ancestor counts, and its page cache does not") {
  mount("0::/pod/job\n", "/", "cgroup2 cgroup2 rw");
  write("c g/pod/memory.max", "4294967296\n");
  write("c g/pod/memory.stat", "anon 1073741824\nfile 3000000000\nanon_thp 7\nshmem 1073741824\n");
  write("c g/pod/job/memory.max", "max\n");
  CHECK(tightest().free() == 2 * kGiB);
  CHECK(contains(tightest().source, "memory.max"));

  write("c g/pod/job/memory.high", "1073741824\n");
  CHECK(tightest().limit == kGiB);
  CHECK(contains(tightest().source, "memory.high"));
}

TEST_CASE_FIXTURE(FakeKernel,
                  "a v1 container sees its cgroup at the mount point, and hidden ancestors in memory.stat") {
  mount("5:cpu:/x\n4:memory:/docker/abc\n0::/\n", "/docker/abc", "cgroup cgroup rw,memory");
  write("c g/memory.limit_in_bytes", "9223372036854771712\n");
  write("c g/memory.stat", "hierarchical_memory_limit 2147483648\ntotal_rss 0\n");
  write("c g/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
  CHECK(tightest().limit == 2 * kGiB);
  CHECK(make_system_memory(root())->count_kills() == 3);
}

TEST_CASE_FIXTURE(FakeKernel, "v1's kernel memory counts, but not a large cache of directory entries") {
  mount("4:memory:/\n", "/", "cgroup cgroup rw,memory");
  write("c g/memory.limit_in_bytes", "1073741824\n");
  write("c g/memory.stat", text("total_rss {}\n", 400 * kMiB));
  write("c g/memory.kmem.usage_in_bytes", text("{}\n", 4 * kMiB));
  CHECK(tightest().used == 404 * kMiB);
  write("c g/memory.kmem.usage_in_bytes", text("{}\n", 300 * kMiB));
  CHECK(tightest().used == 407 * kMiB);
  const auto memory = make_system_memory(root());
  memory->set_process_count(400);
  CHECK(memory->read(0).tightest().used == 507 * kMiB);
}

TEST_CASE_FIXTURE(FakeKernel, "locked file pages count, and pages that were given up with MADV_FREE do not") {
  mount("0::/\n", "/", "cgroup2 cgroup2 rw");
  write("c g/memory.max", "1073741824\n");
  write("c g/memory.stat", "anon 900\ninactive_anon 100\nactive_anon 20\ninactive_file 780\nunevictable 3\n");
  CHECK(tightest().used == 123);
}

TEST_CASE_FIXTURE(FakeKernel, "memory.high is not where the kernel kills, and a group kill is noticed") {
  mount("0::/\n", "/", "cgroup2 cgroup2 rw");
  write("c g/memory.max", "3000\n");
  write("c g/memory.high", "1000\n");
  CHECK((tightest().limit == 1000 && tightest().grace == 2000));
  CHECK_FALSE(make_system_memory(root())->read(0).kills_everything);
  write("c g/memory.oom.group", "1\n");
  CHECK(make_system_memory(root())->read(0).kills_everything);
}

TEST_CASE_FIXTURE(FakeKernel, "what ZFS's cache can give up is free") {
  write("proc/spl/kstat/zfs/arcstats",
        text("name type data\nc_min     4    {}\nsize      4    {}\ndata_size 4    7\n", kGiB, 3 * kGiB));
  CHECK(tightest().free() == 14 * kGiB);
}

TEST_CASE_FIXTURE(FakeKernel, "a lowered limit is seen, and so is thrashing under it") {
  mount("0::/\n", "/", "cgroup2 cgroup2 rw");
  write("c g/memory.max", "4294967296\n");
  const auto memory = make_system_memory(root());
  CHECK(memory->read(0).tightest().limit == 4 * kGiB);
  write("c g/memory.max", "1073741824\n");
  for (int second = 1; second <= 6; ++second) {
    write("c g/memory.stat", text("anon 1070000000\npgmajfault {}\n", 500 * second));
    CHECK(memory->read(second).thrashed_for == second - 1);
  }
  // Files that are read for the first time are no thrashing.
  write("c g/memory.stat", "anon 1070000000\npgmajfault 9000\nworkingset_refault_file 0\nworkingset_refault_anon 0\n");
  CHECK(memory->read(7).thrashed_for == 0);
}

TEST_CASE_FIXTURE(FakeKernel, "swap counts only as far as the cgroup may use it") {
  write("proc/meminfo",
        "MemTotal: 16777216 kB\nMemAvailable: 12582912 kB\nSwapTotal: 4194304 kB\nSwapFree: 4194304 kB\n");
  const auto can_swap = [&] { return make_system_memory(root())->read(0).can_swap; };
  SUBCASE("v2") {
    mount("0::/\n", "/", "cgroup2 cgroup2 rw");
    write("c g/memory.max", text("{}\n", kGiB));
    write("c g/memory.swap.max", text("{}\n", kGiB));
    CHECK(can_swap());
    SUBCASE("used up") { write("c g/memory.swap.current", text("{}\n", 1000 * kMiB)); }
    SUBCASE("no swappiness") { write("proc/sys/vm/swappiness", "0\n"); }
  }
  SUBCASE("v1") {
    mount("4:memory:/\n", "/", "cgroup cgroup rw,memory");
    write("c g/memory.limit_in_bytes", text("{}\n", kGiB));
    write("c g/memory.memsw.limit_in_bytes", text("{}\n", 2 * kGiB));
    CHECK(can_swap());
    SUBCASE("used up") { write("c g/memory.stat", text("total_swap {}\n", 1000 * kMiB)); }
    SUBCASE("an ancestor's share") { write("c g/memory.stat", text("hierarchical_memsw_limit {}\n", kGiB + kMiB)); }
  }
  CHECK_FALSE(can_swap());
}

TEST_CASE("a number of the kernel's that does not parse is an error") {
  const std::vector<Mapping> mappings = Mapping::parse("1000-2000 rw-p 00001000 00:2f 18446744073709551615  /a b\n");
  CHECK((mappings.at(0).has_file && mappings[0].file[2] == UINT64_MAX && mappings[0].name == "/a b"));
  CHECK_THROWS_AS(Mapping::parse("1000-2000 rw-p 00001000 00:2f 18446744073709551616 /a\n"), Error);
  CHECK_THROWS_AS(Mapping::parse("1000-2000 rw-p 00000000 00:00 0\nAnonymous: many kB\n"), Error);
  CHECK(kernel_field("VmPin: 99999999999999999999 kB\n", "VmPin") == -1);
}

TEST_CASE("a process tree is found with and without the kernel's lists of children") {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::pause());
  const ProcessId self = own_process();
  const ProcessId other = ProcessId::at(child);
  for (const bool full_scan : {false, true}) {
    const auto tree = make_process_tree(full_scan);
    const auto all = tree->measure({&self, 1}, {}, ProcessTree::Detail::kMemory);
    CHECK(std::ranges::count(all, other, &ProcessSample::id) == 1);
    CHECK(all.at(0).resident > 0);
    const auto rest =
        tree->measure({&self, 1}, [&](ProcessId id, auto) { return id == other; }, ProcessTree::Detail::kNamesOnly);
    CHECK((rest.size() == all.size() - 1 && rest[0].has_children));
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST_CASE("the last jobserver in MAKEFLAGS counts") {
  CHECK(read_makeflags("-j4 --jobserver-auth=3,4 --jobserver-auth=fifo:/tmp/f").value == "/tmp/f");
  CHECK(read_makeflags("--jobserver-auth=83,84").kind == JobserverOffer::Kind::kClosedPipe);
  CHECK(read_makeflags("kn --jobserver-auth=fifo:/tmp/f").kind == JobserverOffer::Kind::kNone);
}

TEST_CASE_FIXTURE(Scratch, "nothing under a directory that others can write to is safe") {
  write("open/own/file", "");
  CHECK(is_safe_from_other_users(path("open/own/file")));
  std::filesystem::permissions(path("open"), std::filesystem::perms::all);
  CHECK_FALSE(is_safe_from_other_users(path("open/own/file")));
  CHECK_FALSE(make_private_directory(path("open")));
}

}  // namespace memninja
