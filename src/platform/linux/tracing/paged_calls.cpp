// The part of `PagedMemory` that hides the file from the process's system calls.
//
// Left alone, `madvise` would bring the file's old bytes back in place of zeros, and `mremap` would grow a mapping into
// other parts of the file, or fail because the mapping is now in several parts.

#include <sys/mman.h>
#include <sys/syscall.h>

#include "../proc_files.hpp"
#include "paged_memory.hpp"

namespace memninja {

namespace {

/// Smaller parts are erased in the file. New mappings for them could pass the kernel's limit on mappings.
constexpr std::size_t kSmallestRemappedPart = 256 << 10;

Range pages_from(std::uint64_t start, std::uint64_t size) { return {start, start + whole_pages(size)}; }

bool discards_content(std::uint64_t advice) {
  constexpr int kDontNeedLocked = 24;
  const auto kind = static_cast<int>(advice);
  return kind == MADV_DONTNEED || kind == MADV_FREE || kind == kDontNeedLocked || kind == kInstallGuards;
}

/// Through these the kernel would work on the memory unseen. Programs expect that a kernel may lack them.
bool is_refused(long number) {
  constexpr long kIoUringSetup = 425;
  constexpr long kProcessMadvise = 440;
  return number == kIoUringSetup || number == kProcessMadvise || number == SYS_io_setup || number == SYS_userfaultfd;
}

}  // namespace

std::span<const Mapping> PagedMemory::paged_in(pid_t thread, Range range) {
  if (!paged_) {
    paged_ = Mapping::all_of(thread, Mapping::Detail::kRanges);
    std::erase_if(*paged_, [this](const Mapping& mapping) { return !file_->backs(mapping); });
  }
  const auto first =
      std::ranges::partition_point(*paged_, [&](const Mapping& each) { return each.range.end <= range.start; });
  return {first,
          std::find_if(first, paged_->end(), [&](const Mapping& each) { return each.range.start >= range.end; })};
}

bool PagedMemory::could_show_file(const SystemCall& call) {
  switch (call.number) {
    case SYS_madvise: return discards_content(call.arguments[2]);
    case SYS_mmap: return (call.arguments[3] & MAP_FIXED) != 0;
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
    case SYS_shmat: return true;
    default: return is_refused(call.number);
  }
}

long PagedMemory::carry_out(const Stopped& stopped, const SystemCall& call) {
  if (is_refused(call.number)) return -ENOSYS;
  if (call.number == SYS_madvise) return discard(stopped, call);
  const bool names_its_range = call.number != SYS_mremap && call.number != SYS_brk && call.number != SYS_shmat;
  if (paged_ &&
      (!names_its_range || !paged_in(stopped.thread, pages_from(call.arguments[0], call.arguments[1])).empty()))
    paged_.reset();
  // The other calls work as they are, but may remove or change mappings of the file.
  return call.number == SYS_mremap ? remap(stopped, call) : call_in(stopped, call);
}

long PagedMemory::map_zeros(const Stopped& stopped, Range range, int protection, int flags) const {
  return call_in(stopped, {SYS_mmap,
                           {range.start, range.size(), static_cast<std::uint64_t>(protection),
                            static_cast<std::uint64_t>(flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), ~0ULL}});
}

long PagedMemory::discard(const Stopped& stopped, const SystemCall& call) {
  const Range range = pages_from(call.arguments[0], call.arguments[1]);
  if (range.start % page_size() != 0 || range.end <= range.start) return call_in(stopped, call);
  SystemCall rest = call;
  bool has_remapped = false;
  for (const Mapping& mapping : paged_in(stopped.thread, range)) {
    const Range part = mapping.range.within(range);
    if (stopped.has_file_to_itself && part.size() < kSmallestRemappedPart &&
        file_->erase(mapping.offset_of(part.start), part.size())) {
      // The kernel refuses MADV_FREE on a file.
      if (static_cast<int>(rest.arguments[2]) == MADV_FREE) rest.arguments[2] = MADV_DONTNEED;
      continue;
    }
    has_remapped = true;
    if (map_zeros(stopped, part, mapping.protection, MAP_FIXED) < 0) fail("mmap failed in it");
  }
  if (has_remapped) paged_.reset();
  return call_in(stopped, rest);
}

long PagedMemory::remap(const Stopped& stopped, const SystemCall& call) const {
  const Range old = pages_from(call.arguments[0], call.arguments[1]);
  const std::size_t size = whole_pages(call.arguments[2]);
  const std::uint64_t flags = call.arguments[3];
  const bool is_fixed = (flags & MREMAP_FIXED) != 0;
  const Range target = pages_from(is_fixed ? call.arguments[4] : 0, size);

  std::vector<Mapping> parts = Mapping::all_of(stopped.thread, Mapping::Detail::kRanges);
  std::erase_if(parts, [&](const Mapping& part) { return !part.range.overlaps(old); });
  std::size_t covered = 0;
  for (const Mapping& part : parts) covered += !part.has_file || file_->backs(part) ? part.range.within(old).size() : 0;
  const bool is_valid = old.start % page_size() == 0 && size > 0 && covered == old.size() && !parts.empty() &&
                        !(is_fixed && ((flags & MREMAP_MAYMOVE) == 0 || target.overlaps(old)));
  if (!is_valid || (parts.size() == 1 && !parts[0].has_file)) return call_in(stopped, call);
  if ((flags & ~std::uint64_t{MREMAP_MAYMOVE | MREMAP_FIXED}) != 0) return -EINVAL;

  const Range kept = old.within({old.start, old.start + size});
  const auto end_at = [&](std::uint64_t address) {
    if (kept.end < old.end && call_in(stopped, {SYS_munmap, {kept.end, old.end - kept.end}}) != 0)
      fail("munmap failed in it");
    return static_cast<long>(address);
  };
  const int protection = parts.back().protection;
  if (!is_fixed &&
      (size <= old.size() || map_zeros(stopped, {old.end, old.start + size}, protection, MAP_FIXED_NOREPLACE) >= 0))
    return end_at(old.start);
  if ((flags & MREMAP_MAYMOVE) == 0) return -ENOMEM;

  const long place = map_zeros(stopped, target, protection, is_fixed ? MAP_FIXED : 0);
  if (place < 0) return place;
  for (const Mapping& part : parts) {
    const Range from = part.range.within(kept);
    const SystemCall move{
        SYS_mremap,
        {from.start, from.size(), from.size(), MREMAP_MAYMOVE | MREMAP_FIXED, place + (from.start - old.start)}};
    if (part.range.overlaps(kept) && call_in(stopped, move) < 0) fail("mremap failed in it");
  }
  return end_at(place);
}

}  // namespace memninja
