// Pages are dropped only after they have been read, compressed with LZ4 and stored.
//
// From before they are read until they are back and checked, nobody has access to them. So another process that reads
// or writes there gets an error, and not zeros. A debugger's way of reading ignores that, but not guard pages.

#include "parked_process.hpp"

#include <lz4.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../proc_files.hpp"
#include "memninja/base/error.hpp"

namespace memninja {

namespace {

/// Small enough to stay in the processor's cache between being read and being compressed.
constexpr int kChunkSize = 256 << 10;
/// Twice a piece is more than LZ4 ever needs. Only the pages that are written to take memory.
constexpr int kPackedCapacity = 2 * Mapping::kPieceSize;
/// Compilers' heaps pack nearly as well at this setting of LZ4 as at its default of 1, and faster.
constexpr int kAcceleration = 8;

std::vector<ParkedProcess::Piece::Chunk> cut_into_chunks(const std::vector<Range>& runs) {
  std::vector<ParkedProcess::Piece::Chunk> chunks;
  for (Range rest : runs) {
    while (rest.size() > 0) {
      if (chunks.empty() || chunks.back().size == kChunkSize) chunks.emplace_back();
      const auto size = static_cast<int>(std::min<std::size_t>(rest.size(), kChunkSize - chunks.back().size));
      chunks.back().pages.push_back({rest.start, rest.start + size});
      chunks.back().size += size;
      rest.start += size;
    }
  }
  return chunks;
}

void require_success(long result, std::string_view call) {
  if (result < 0) fail("{} failed in it: {}", call, std::generic_category().message(static_cast<int>(-result)));
}

/// The check comes before the stop too, since a process cannot stop while a child has its memory.
pid_t checked(pid_t process) {
  check_that_it_is_alone(process);
  return process;
}

}  // namespace

MoveBuffers::MoveBuffers() : plain(kChunkSize), packed(kPackedCapacity) {}

ParkedProcess::ParkedProcess(Tracer& tracer, pid_t process, bool may_use_disk)
    : stopped_(tracer, checked(process)),
      parkable_(stopped_.thread(), stopped_.kept()),
      memory_(stopped_.thread()),
      caller_(tracer, stopped_.thread()),
      store_(may_use_disk) {
  check_that_it_is_alone(process);
  if (stopped_.is_observed()) fail("it runs from disk");
}

void ParkedProcess::protect(Piece& piece, int protection) {
  if (piece.protection == protection) return;
  const Range span = piece.protected_span;
  const SystemCall call{SYS_mprotect, {span.start, span.size(), static_cast<std::uint64_t>(protection)}};
  require_success(caller_.call(stopped_.id(), stopped_.thread(), call), "mprotect");
  piece.protection = protection;
}

long ParkedProcess::advise(const Piece& piece, std::initializer_list<std::uint64_t> advice) const {
  std::vector<SystemCall> calls;
  for (const Range range : piece.pages.dropped) {
    for (const std::uint64_t each : advice) calls.push_back({SYS_madvise, {range.start, range.size(), each}});
  }
  return caller_.results_of(stopped_.id(), stopped_.thread(), std::move(calls)).back();
}

void ParkedProcess::move_out(Piece& piece, const MoveBuffers& buffers) {
  if (!buffers.are_usable()) fail("memninja has no memory for a buffer");
  piece.pages = parkable_.pages_in(piece.place.range);
  if (piece.pages.saved.empty()) return;
  piece.protected_span = {piece.pages.dropped.front().start, piece.pages.dropped.back().end};
  piece.protection = piece.place.protection;
  protect(piece, ProcessMemory::ignores_protection() ? PROT_NONE : PROT_READ);

  piece.chunks = cut_into_chunks(piece.pages.saved);
  Bytes size = 0;
  int packed_size = 0;
  for (Piece::Chunk& chunk : piece.chunks) {
    if (!memory_.read(chunk.pages, buffers.plain.data())) fail("its memory cannot be read");
    chunk.packed_size = LZ4_compress_fast(buffers.plain.data(), buffers.packed.data() + packed_size, chunk.size,
                                          kPackedCapacity - packed_size, kAcceleration);
    if (chunk.packed_size <= 0) fail("its memory cannot be compressed");
    size += chunk.size;
    packed_size += chunk.packed_size;
  }
  const std::optional<std::uint64_t> sample = memory_.sample(piece.pages.saved);
  if (!sample) fail("its memory cannot be read");
  auto block = store_.put(buffers.packed, packed_size, size);
  if (!block) return;

  piece.sample = *sample;
  piece.block = std::move(*block);
  piece.size = size;
  protect(piece, PROT_NONE);
  // Guard pages came with Linux 6.13, and for files with 6.15.
  const long result = advise(piece, {kInstallGuards});
  piece.has_guards = result != -EINVAL;
  require_success(piece.has_guards ? result : advise(piece, {MADV_DONTNEED}), "madvise");
}

void ParkedProcess::move_in(Piece piece, const MoveBuffers& buffers) {
  if (piece.size > 0) {
    std::optional<std::string_view> packed =
        buffers.are_usable() ? PackedStore::get(piece.block, buffers.packed) : std::nullopt;
    if (!packed) fail("its parked memory cannot be read back as it was");
    // The second call frees the tables that held the guards, so that huge pages can come back as such.
    if (piece.has_guards) require_success(advise(piece, {kRemoveGuards, MADV_DONTNEED}), "madvise");
    if (!ProcessMemory::ignores_protection()) protect(piece, PROT_READ | PROT_WRITE);
    for (const Piece::Chunk& chunk : piece.chunks) {
      const int size = LZ4_decompress_safe(packed->data(), buffers.plain.data(), chunk.packed_size, kChunkSize);
      packed->remove_prefix(chunk.packed_size);
      if (size != chunk.size || !memory_.write(chunk.pages, buffers.plain.data())) fail("its memory cannot be written");
    }
    if (memory_.sample(piece.pages.saved) != piece.sample) fail("its memory is not what it was");
  }
  protect(piece, piece.place.protection);
}

}  // namespace memninja
