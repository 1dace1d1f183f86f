// Pages are dropped only after they have been read, compressed with LZ4 and stored.

#include "parked_process.hpp"

#include <lz4.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "proc_files.hpp"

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

/// Returns none unless all have stopped. A thread may start another just before it stops, so this looks again until it
/// finds no new one.
std::vector<pid_t> stop_all_threads(Tracer& tracer, pid_t process) {
  // A thread that waits for a disk or for a vfork child may take any time to stop.
  constexpr Seconds kPatienceForStop = 1;
  for (std::vector<pid_t> threads;;) {
    std::vector<pid_t> found;
    tracer.call([&] {
      if (tracer.seize(process)) found = tracer.threads_of(process);
    });
    if (found.empty()) return found;
    // A thread may have started another and ended between two listings. Only the kernel's count shows that.
    if (found == threads) return read_stat(process).threads == std::ssize(found) ? found : std::vector<pid_t>();
    threads = std::move(found);
    for (const pid_t thread : threads) {
      if (wait_for_stop(thread, kPatienceForStop) == kThreadGone) return {};
    }
  }
}

}  // namespace

MoveBuffers::MoveBuffers() : plain(kChunkSize), packed(kPackedCapacity) {}

std::unique_ptr<ParkedProcess> ParkedProcess::prepare(Tracer& tracer, pid_t process) {
  const std::vector<pid_t> threads = stop_all_threads(tracer, process);
  const auto calling =
      std::ranges::find(threads, PTRACE_EVENT_STOP, [](pid_t thread) { return stop_code_of(thread).value_or(0) >> 8; });
  bool is_ready = calling != threads.end();
  std::vector<Range> kept;
  tracer.call([&] {
    constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD;
    for (const pid_t thread : threads) {
      kept.push_back(rseq_area_of(thread));
      is_ready = is_ready && is_native(thread) && ::ptrace(PTRACE_SETOPTIONS, thread, nullptr, kOptions) == 0;
    }
  });
  auto caller =
      is_ready ? RemoteCaller::find(process, [&tracer](const auto& work) { tracer.call(work); }) : std::nullopt;
  auto memory = caller ? ParkableMemory::find(process, std::move(kept)) : std::nullopt;
  return memory ? std::make_unique<ParkedProcess>(process, *calling, std::move(*caller), std::move(*memory)) : nullptr;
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
  return std::ranges::all_of(pages.dropped, [&](Range range) {
    return caller_.call(thread_, {SYS_madvise, {range.start, range.size(), MADV_DONTNEED}}) == 0;
  });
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
