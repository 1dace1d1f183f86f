// Pages are dropped only after they have been read, compressed with LZ4 and stored.

#include "parked_process.hpp"

#include <lz4.h>

namespace memninja {

namespace {

/// Small enough to stay in the processor's cache between being read and being compressed.
constexpr int kChunkSize = 256 << 10;
/// Twice a piece is more than LZ4 ever needs. Only the pages that are written to take memory.
constexpr int kPackedCapacity = 2 * ParkableMemory::kPieceSize;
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

}  // namespace

MoveBuffers::MoveBuffers() : plain(kChunkSize), packed(kPackedCapacity) {}

std::unique_ptr<ParkedProcess> ParkedProcess::prepare(Tracer& tracer, pid_t process) {
  auto caller = RemoteCaller::prepare(tracer, process);
  auto memory = caller ? ParkableMemory::find(process, caller->kernel_written()) : std::nullopt;
  return memory ? std::make_unique<ParkedProcess>(process, std::move(*caller), std::move(*memory)) : nullptr;
}

bool ParkedProcess::move_out(Piece& piece, const MoveBuffers& buffers) {
  const ParkableMemory::Pages pages = memory_.pages_in(piece.range);
  piece.chunks = cut_into_chunks(pages.saved);
  Bytes size = 0;
  int packed_size = 0;
  for (Piece::Chunk& chunk : piece.chunks) {
    if (!read_remote(process_, chunk.pages, buffers.plain.data())) return false;
    chunk.packed_size = LZ4_compress_fast(buffers.plain.data(), buffers.packed.data() + packed_size, chunk.size,
                                          kPackedCapacity - packed_size, kAcceleration);
    if (chunk.packed_size <= 0) return false;
    size += chunk.size;
    packed_size += chunk.packed_size;
  }
  auto block = size > 0 ? store_.put(buffers.packed, packed_size, size) : std::nullopt;
  if (!block) return true;
  piece.block = std::move(*block);
  piece.size = size;
  const std::scoped_lock lock(caller_mutex_);
  return std::ranges::all_of(pages.dropped, [&](Range range) { return caller_.drop_pages(range, memory_.vdso()); });
}

bool ParkedProcess::move_in(const Piece& piece, const MoveBuffers& buffers) {
  std::optional<std::string_view> packed = store_.get(piece.block, buffers.packed);
  return packed && std::ranges::all_of(piece.chunks, [&](const Piece::Chunk& chunk) {
           const int size = LZ4_decompress_safe(packed->data(), buffers.plain.data(), chunk.packed_size, kChunkSize);
           packed->remove_prefix(chunk.packed_size);
           return size == chunk.size && write_remote(process_, chunk.pages, buffers.plain.data());
         });
}

}  // namespace memninja
