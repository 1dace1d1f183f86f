// The part of `PagedMemory` that chooses pieces and moves them to the file.

#include "paged_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "../proc_files.hpp"
#include "file_handover.hpp"
#include "memninja/base/strings.hpp"
#include "parkable_memory.hpp"

namespace memninja {

namespace {

/// Pages are in memory twice between being saved and being dropped, so only this much is saved at a time.
constexpr Bytes kLargestBatch = 32 * kMiB;

}  // namespace

std::vector<PagedMemory::Piece> PagedMemory::find_pieces(pid_t thread, const std::vector<Mapping>& mappings,
                                                         Range kept) {
  const PageMap page_map(thread);
  const auto page = static_cast<std::uint64_t>(page_size());
  std::vector<Piece> pieces;
  for (const Mapping& mapping : mappings) {
    // A new mapping would lose these flags: not for forks, zeros for forks, grows down.
    if ((mapping.has_file && !file_->backs(mapping)) || !mapping.has_movable_pages() ||
        (mapping.protection & PROT_WRITE) == 0 || contains_any(mapping.flags, {" dc", " wf", " gd"}))
      continue;
    for (const Range range : mapping.pieces()) {
      Piece piece{range};
      const std::vector<PageMap::Page> kinds = page_map.read(range);
      for (std::uint64_t at = range.start; const PageMap::Page kind : kinds) {
        at += page;
        if (kind == PageMap::Page::kAbsent || kind == PageMap::Page::kFile) continue;
        extend(piece.runs, {at - page, at});
        piece.size += page_size();
      }
      if (piece.size == 0 || kept.overlaps(range) || std::ranges::count(kinds, PageMap::Page::kGuard) > 0) continue;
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

void PagedMemory::save(const Stopped& stopped, const ProcessMemory& memory, Piece& piece) {
  piece.is_new = !piece.offset || !stopped.has_file_to_itself;
  // A fork still needs the old content, so the whole piece gets a new place.
  if (piece.is_new && piece.offset) piece.runs = {piece.range};
  if (piece.is_new) piece.offset = file_->allocate(piece.range.size());
  // A new mapping also changes the pages that are not saved, which must all have been zeros.
  piece.sampled = piece.is_new ? std::vector{piece.range} : piece.runs;
  // Before Linux 6.15, only a failed read shows a guard page.
  if (file_->save(memory, piece.range, piece.runs, *piece.offset)) piece.sample = memory.sample(piece.sampled);
}

void PagedMemory::drop(const Stopped& stopped, const ProcessMemory& memory, std::span<const Piece> pieces,
                       long remote_file) {
  std::vector<SystemCall> calls;
  for (const Piece& piece : pieces) {
    const Range range = piece.range;
    if (!piece.sample) continue;
    if (piece.is_new)
      calls.push_back({SYS_mmap,
                       {range.start, range.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                        static_cast<std::uint64_t>(remote_file), static_cast<std::uint64_t>(*piece.offset)}});
    // Pages that the kernel reads ahead push out those in use, which makes cc1plus three times as slow.
    calls.push_back(
        {SYS_madvise, {range.start, range.size(), std::uint64_t(piece.is_new ? MADV_RANDOM : MADV_DONTNEED)}});
    seen_at_.erase(range.start);
    moved_in_all_ += piece.size;
  }
  if (calls.empty()) return;
  // A failed mmap may have removed the old mapping.
  may_be_damaged_ = true;
  paged_.reset();
  if (caller_.results_of(stopped.process, stopped.thread, std::move(calls)).back() < 0)
    fail("the file cannot be mapped in it");
  for (const Piece& piece : pieces) {
    if (piece.sample && memory.sample(piece.sampled) != piece.sample) fail("its memory is not what it was");
  }
  may_be_damaged_ = false;
}

void PagedMemory::move_pieces(const Stopped& stopped, const ProcessMemory& memory, std::span<Piece> pieces,
                              long remote_file) {
  // The first batch is one piece, since hardly any memory is free yet.
  for (Bytes freed = 0; !pieces.empty();) {
    std::size_t count = 0;
    Bytes size = 0;
    for (; count < pieces.size() && size <= std::min(freed / 2, kLargestBatch); size += pieces[count++].size)
      save(stopped, memory, pieces[count]);
    file_->sync();
    drop(stopped, memory, pieces.first(count), remote_file);
    freed += size;
    moved_ += size;
    pieces = pieces.subspan(count);
  }
}

void PagedMemory::move_out(const Stopped& stopped, Bytes amount, Range kept) {
  const std::vector<Mapping> mappings = Mapping::all_of(stopped.thread, Mapping::Detail::kUsage);
  check_that_it_lends_no_pages(stopped.thread, mappings);
  if (stopped.has_file_to_itself) file_->erase_all_but(mappings);

  const ProcessMemory memory(stopped.thread);
  std::vector<Piece> pieces = find_pieces(stopped.thread, mappings, kept);
  std::size_t count = 0;
  for (Bytes size = 0; count < pieces.size() && size < amount;) size += pieces[count++].size;
  if (count == 0) return;
  Bytes staying_twice = 0;
  for (const Piece& piece : std::span(pieces).subspan(count)) staying_twice += piece.offset ? piece.size : 0;

  may_be_damaged_ = true;
  const long remote_file = hand_over(*file_, stopped.process, stopped.thread, memory,
                                     [&](const SystemCall& call) { return call_in(stopped, call); });
  may_be_damaged_ = false;
  // Once it has worked, a later try may find a free descriptor again.
  if (remote_file < 0 && has_moved_any()) return;
  if (remote_file < 0)
    fail("the file cannot be opened in it: {}", std::generic_category().message(static_cast<int>(-remote_file)));
  const std::string obstacle =
      obstacle_to([&] { move_pieces(stopped, memory, std::span(pieces).first(count), remote_file); });
  if (std::exchange(may_be_damaged_, true)) throw Error(obstacle);
  if (call_in(stopped, {SYS_close, {static_cast<std::uint64_t>(remote_file)}}) != 0)
    fail("the file cannot be closed in it");
  // All that follows relies on knowing the file among the mappings.
  const auto moved = std::ranges::find_if(pieces, [](const Piece& piece) { return piece.sample.has_value(); });
  if (obstacle.empty() && moved != pieces.end() && paged_in(stopped.thread, moved->range).empty())
    fail("the file does not show among its mappings");
  may_be_damaged_ = false;
  if (!obstacle.empty()) throw Error(obstacle);
  moved_ = std::max<Bytes>(file_->size() - staying_twice, 0);
}

}  // namespace memninja
