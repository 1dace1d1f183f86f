// The part of `PagedMemory` that chooses pieces and moves them to the file.

#include "paged_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"
#include "parkable_memory.hpp"
#include "proc_files.hpp"

namespace memninja {

namespace {

/// Pages are in memory twice between being saved and being dropped, so only this much is saved at a time.
constexpr Bytes kLargestBatch = 32 * kMiB;

}  // namespace

std::vector<PagedMemory::Piece> PagedMemory::find_pieces(pid_t thread, const std::vector<Mapping>& mappings,
                                                         const std::vector<Range>& kept) {
  const PageMap page_map(thread);
  const auto page = static_cast<std::uint64_t>(page_size());
  std::vector<Piece> pieces;
  for (const Mapping& mapping : mappings) {
    // A new mapping would lose these flags: not for forks, zeros for forks, grows down, sealed, has guard pages.
    if ((mapping.has_file && !file_->backs(mapping)) || !mapping.has_movable_pages() ||
        contains_any(mapping.flags, {" dc", " wf", " gd", " sl", " gu"}))
      continue;
    for (const Range range : mapping.pieces()) {
      Piece piece{range};
      for (std::uint64_t at = range.start; const PageMap::Page kind : page_map.read(range)) {
        at += page;
        if (kind == PageMap::Page::kAbsent || kind == PageMap::Page::kFile) continue;
        extend(piece.runs, {at - page, at});
        piece.size += page_size();
      }
      if (piece.size == 0 || std::ranges::any_of(kept, [&](Range area) { return area.overlaps(range); })) continue;
      if (mapping.has_file) piece.offset = mapping.offset_of(range.start);
      // The heap grows upwards, and other mappings downwards.
      const auto address = static_cast<std::int64_t>(range.start);
      piece.age_order = {seen_at_.try_emplace(range.start, moved_in_all_).first->second,
                         mapping.name == "[heap]" ? address : -address};
      pieces.push_back(std::move(piece));
    }
  }
  std::ranges::sort(pieces, {}, &Piece::age_order);
  return pieces;
}

long PagedMemory::open_file_in(pid_t thread) const {
  const std::string path = file_->path();
  const long place = map_zeros(thread, {0, path.size() + 1}, PROT_READ | PROT_WRITE, 0);
  if (place < 0) return place;
  const auto start = static_cast<std::uint64_t>(place);
  long number = write_remote(thread, {{start, start + path.size()}}, path.data())
                    ? caller_.call(thread, {SYS_openat, {0, start, O_RDONLY | O_NONBLOCK | O_NOCTTY}})
                    : -EFAULT;
  std::ignore = caller_.call(thread, {SYS_munmap, {start, path.size() + 1}});
  // In a sandbox, the path may lead elsewhere.
  if (number >= 0 && !file_->is_at(text("/proc/{}/fd/{}", thread, number)))
    std::ignore = caller_.call(thread, {SYS_close, {static_cast<std::uint64_t>(std::exchange(number, -ENOENT))}});
  return number;
}

bool PagedMemory::save(const Stopped& stopped, Piece& piece) {
  piece.is_new = !piece.offset || !stopped.has_file_to_itself;
  if (piece.is_new) {
    // A fork still needs the old content, so the whole piece gets a new place.
    if (piece.offset) piece.runs = {piece.range};
    piece.offset = file_->allocate(piece.range.size());
  }
  return piece.offset && file_->save(stopped.thread, piece.range, piece.runs, *piece.offset);
}

PagedMemory::Result PagedMemory::move_pieces(const Stopped& stopped, std::span<Piece> pieces, long remote_file) {
  // The first batch is one piece, since hardly any memory is free yet.
  for (Bytes freed = 0; !pieces.empty();) {
    std::size_t count = 0;
    Bytes size = 0;
    for (; count < pieces.size() && size <= std::min(freed / 2, kLargestBatch); size += pieces[count++].size) {
      if (!save(stopped, pieces[count])) return Result::kDiskFull;
    }
    if (!file_->sync()) return Result::kDiskFull;
    for (const Piece& piece : pieces.first(count)) {
      const Range range = piece.range;
      const SystemCall drop =
          piece.is_new
              ? SystemCall{SYS_mmap,
                           {range.start, range.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                            static_cast<std::uint64_t>(remote_file), static_cast<std::uint64_t>(*piece.offset)}}
              : SystemCall{SYS_madvise, {range.start, range.size(), MADV_DONTNEED}};
      // A failed mmap may have removed the old mapping.
      if (caller_.call(stopped.thread, drop) < 0) return Result::kDamaged;
      // Pages that the kernel reads ahead push out those in use, which makes cc1plus three times as slow.
      if (piece.is_new)
        std::ignore = caller_.call(stopped.thread, {SYS_madvise, {range.start, range.size(), MADV_RANDOM}});
      seen_at_.erase(range.start);
    }
    freed += size;
    moved_in_all_ += size;
    pieces = pieces.subspan(count);
  }
  return Result::kMoved;
}

PagedMemory::Result PagedMemory::move_out(const Stopped& stopped, Bytes amount, const std::vector<Range>& kept) {
  const std::vector<Mapping> mappings = Mapping::all_of(stopped.thread, Mapping::Detail::kUsage);
  if (mappings.empty() || lends_pages(stopped.thread, mappings)) return Result::kCannotMove;
  if (stopped.has_file_to_itself) file_->erase_all_but(mappings);

  std::vector<Piece> pieces = find_pieces(stopped.thread, mappings, kept);
  std::size_t count = 0;
  for (Bytes size = 0; count < pieces.size() && size < amount;) size += pieces[count++].size;
  Bytes staying_twice = 0;
  for (const Piece& piece : std::span(pieces).subspan(count)) staying_twice += piece.offset ? piece.size : 0;

  const long remote_file = count > 0 ? open_file_in(stopped.thread) : -1;
  // Once it has worked, a later try may find pages again, or a free descriptor.
  if (remote_file < 0) return moved_in_all_ > 0 ? Result::kMoved : Result::kCannotMove;
  const Result result = move_pieces(stopped, std::span(pieces).first(count), remote_file);
  std::ignore = caller_.call(stopped.thread, {SYS_close, {static_cast<std::uint64_t>(remote_file)}});
  moved_ = std::max<Bytes>(file_->size() - staying_twice, 0);
  return reread_mappings(stopped.thread) ? result : Result::kDamaged;
}

}  // namespace memninja
