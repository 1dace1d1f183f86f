// self-checking SEED STEPS [MIB]: changes its own memory in seeded ways, from several threads and forks, and aborts as
// soon as a page does not hold what anonymous memory would. It first grows by MIB.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace {

const std::size_t kPage = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

void require(bool holds, const char* what) {
  if (holds) return;
  std::perror(what);
  std::abort();
}

char* map_pages(std::size_t count, char* at = nullptr) {
  void* start =
      ::mmap(at, count * kPage, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0), -1, 0);
  require(start != MAP_FAILED, "mmap");
  return static_cast<char*>(start);
}

struct Region {
  char* start = nullptr;
  /// The number that fills each page.
  std::vector<std::uint32_t> values{};

  [[nodiscard]] char* at(std::size_t page) const { return start + page * kPage; }
  [[nodiscard]] std::span<std::uint32_t> words(std::size_t page) const {
    return {reinterpret_cast<std::uint32_t*>(at(page)), kPage / sizeof(std::uint32_t)};
  }
  void check(std::size_t first, std::size_t count) const {
    for (std::size_t page = first; page < first + count; ++page)
      require(std::ranges::all_of(words(page), [&](std::uint32_t word) { return word == values[page]; }),
              "wrong content");
  }
};

class Exercise {
 public:
  /// Only one thread may move the end of the heap.
  Exercise(unsigned seed, bool has_heap) : random_(seed) {
    for (int i = 0; i < 3; ++i) regions_.push_back({map_pages(1500), std::vector<std::uint32_t>(1500)});
    if (!has_heap) return;
    ::sbrk(static_cast<std::intptr_t>(kPage - reinterpret_cast<std::uintptr_t>(::sbrk(0)) % kPage));
    heap_.start = static_cast<char*>(::sbrk(0));
    resize_heap();
  }

  void run(int steps) {
    for (int i = 0; i < steps; ++i) {
      if (below(150) == 0) fork_and_diverge();
      step();
    }
    check_all();
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  void check_all() const {
    for (const Region& region : regions_) region.check(0, region.values.size());
    heap_.check(0, heap_.values.size());
  }

  void fill(Region& region, std::size_t first, std::size_t count) {
    for (std::size_t page = first; page < first + count; ++page)
      std::ranges::fill(region.words(page), region.values[page] = static_cast<std::uint32_t>(random_()));
  }

  void step() {
    const bool is_heap = heap_.start != nullptr && below(4) == 0;
    Region& region = is_heap ? heap_ : regions_[below(regions_.size())];
    const std::size_t first = below(region.values.size());
    const std::size_t count = 1 + below(std::min<std::size_t>(region.values.size() - first, below(2) == 0 ? 8 : 600));
    char* const start = region.at(first);
    const std::span values = std::span(region.values).subspan(first, count);
    switch (below(12)) {
      case 0:
        require(::madvise(start, count * kPage, MADV_DONTNEED) == 0, "MADV_DONTNEED");
        std::ranges::fill(values, 0);
        break;
      case 1: free_lazily(region, first, count); break;
      case 2:
        if (is_heap) break;
        map_pages(count, start);
        std::ranges::fill(values, 0);
        break;
      case 3: is_heap ? resize_heap() : remap(region); break;
      case 4:
        require(::mprotect(start, count * kPage, PROT_NONE) == 0, "mprotect");
        require(::mprotect(start, count * kPage, kReadWrite) == 0, "mprotect");
        break;
      case 5: copy_through_kernel(region, first); break;
      case 6: copy_pages(region, first, count); break;
      case 7: break;
      default: fill(region, first, count);
    }
    if (first + count <= region.values.size()) region.check(first, count);
  }

  /// Each page may become zeros until it is written to.
  static void free_lazily(Region& region, std::size_t first, std::size_t count) {
    require(::madvise(region.at(first), count * kPage, MADV_FREE) == 0, "MADV_FREE");
    for (std::size_t page = first; page < first + count; ++page) {
      std::uint32_t& value = region.values[page];
      const std::span words = region.words(page);
      *static_cast<volatile std::uint32_t*>(words.data()) = value;
      if (words[1] == 0) words[0] = value = 0;
    }
  }

  /// The C library does this in the widest registers that there are.
  static void copy_pages(Region& region, std::size_t first, std::size_t count) {
    for (std::size_t page = first + 1; page < first + count; ++page) {
      for (std::size_t done = 0; done < kPage; done += 64) {
        const volatile std::size_t size = 64;
        std::memcpy(region.at(page) + done, region.at(first) + done, size);
      }
      region.values[page] = region.values[first];
    }
  }

  void copy_through_kernel(Region& region, std::size_t target) {
    const std::size_t source = below(region.values.size());
    std::array<int, 2> ends{};
    const auto size = static_cast<ssize_t>(kPage);
    require(::pipe(ends.data()) == 0 && ::write(ends[1], region.at(source), kPage) == size &&
                ::read(ends[0], region.at(target), kPage) == size,
            "pipe");
    for (const int end : ends) ::close(end);
    region.values[target] = region.values[source];
  }

  void remap(Region& region) {
    const std::size_t pages = 100 + below(2500);
    char* const place = below(3) == 0 ? map_pages(pages) : nullptr;
    void* start = ::mremap(region.start, region.values.size() * kPage, pages * kPage,
                           MREMAP_MAYMOVE | (place != nullptr ? MREMAP_FIXED : 0), place);
    // The kernel refuses a range that it keeps as several mappings. An older one has shortened it by then.
    if (start == MAP_FAILED && errno == EFAULT) return region.values.resize(std::min(pages, region.values.size()));
    require(start != MAP_FAILED, "mremap");
    region.start = static_cast<char*>(start);
    region.values.resize(pages);
    region.check(0, pages);
  }

  void resize_heap() {
    const std::size_t pages = 100 + below(2500);
    require(::brk(heap_.at(pages)) == 0, "brk");
    heap_.values.resize(pages);
    heap_.check(0, pages);
  }

  /// Both sides go on changing memory, and neither may see what the other does.
  void fork_and_diverge() {
    const pid_t child = ::fork();
    if (child == 0) random_.seed(random_());
    for (int i = 0; i < 40; ++i) step();
    check_all();
    if (child == 0) ::_exit(below(2) == 0 ? 0 : ::execlp("true", "true", nullptr));
    int status = 0;
    require(::waitpid(child, &status, WUNTRACED) == child && status == 0, "a fork failed");
  }

  std::mt19937 random_;
  std::vector<Region> regions_;
  Region heap_;
};

}  // namespace

int main(int argc, char** argv) {
  // malloc must leave the end of the heap alone.
  require(argc >= 3 && ::mallopt(M_MMAP_THRESHOLD, 0) == 1, "usage");
  const auto seed = static_cast<unsigned>(std::stoul(argv[1]));
  const int steps = std::stoi(argv[2]);
  for (int mib = argc > 3 ? std::stoi(argv[3]) : 0; mib > 0; --mib) {
    std::fill_n(map_pages((1 << 20) / kPage), 1 << 20, 1);
    ::usleep(3000);
  }
  std::vector<std::jthread> threads;
  for (unsigned i = 1; i <= seed % 3; ++i) threads.emplace_back([=] { Exercise(seed * 10 + i, false).run(steps); });
  Exercise(seed, true).run(steps);
}
