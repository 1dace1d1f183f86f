// Posts requests to the tracer, and waits for its answers.

#include "stopped_process.hpp"

#include <sys/ptrace.h>

#include <algorithm>

#include "../proc_files.hpp"
#include "faults.hpp"
#include "memninja/base/error.hpp"

namespace memninja {

RemoteCaller::RemoteCaller(Tracer& tracer, pid_t thread) : tracer_(&tracer) {
  const std::vector<Mapping> mappings = Mapping::all_of(thread, Mapping::Detail::kRanges);
  const auto vdso = std::ranges::find(mappings, "[vdso]", &Mapping::name);
  if (vdso == mappings.end()) fail("it has no vDSO");
  std::string code(vdso->range.size(), '\0');
  if (!ProcessMemory(thread).read({vdso->range}, code.data())) fail("its vDSO cannot be read");
  const std::size_t offset = code.find(system_call_instruction());
  if (offset == std::string::npos) fail("its vDSO has no system call instruction");
  instruction_ = vdso->range.start + offset;
}

std::vector<long> RemoteCaller::results_of(pid_t process, pid_t thread, std::vector<SystemCall> calls,
                                           bool must_be_intercepted) const {
  if (Faults::is_due()) fail("a remote call failed");
  auto batch = std::make_shared<CallBatch>(thread, instruction_, std::move(calls));
  std::future<std::vector<long>> results = batch->results();
  tracer_->post([tracer = tracer_, process, thread, must_be_intercepted, batch = std::move(batch)] {
    Tracee* tracee = tracer->process(process).find(thread);
    if (tracee != nullptr && tracee->stands() && (!must_be_intercepted || tracee->is_intercepted()))
      tracee->make_calls(batch);
  });
  try {
    return results.get();
  } catch (const std::future_error&) {
    fail("it has ended");
  }
}

StoppedProcess::Request::~Request() {
  tracer.post([&tracer = tracer, process = process] { tracer.process(process).let_go(); });
}

StoppedProcess::StoppedProcess(Tracer& tracer, pid_t process) : request_(tracer, process) {
  // A thread that waits for a disk or for a vfork child may take any time to stop.
  constexpr std::chrono::seconds kPatience(2);
  const auto verdict = std::make_shared<std::promise<std::string>>();
  std::future<std::string> obstacle = verdict->get_future();
  tracer.post([&tracer, process, verdict] {
    tracer.process(process).ask_to_stand([verdict](const std::string& reason) { verdict->set_value(reason); });
  });
  if (obstacle.wait_for(kPatience) != std::future_status::ready)
    fail("its threads did not all stop within two seconds");
  if (const std::string reason = obstacle.get(); !reason.empty()) throw Error(reason);
  tracer.call([&] { choose_thread(tracer.process(process)); });
  if (thread_ == 0) fail("none of its threads can make a system call");
}

void StoppedProcess::choose_thread(TracedProcess& traced) {
  // Where the kernel does not say, the area for restartable sequences lies near a thread's other variables.
  constexpr std::uint64_t kNearby = 64 << 10;
  is_observed_ = traced.observer() != nullptr;
  for (auto& [id, thread] : traced.threads()) {
    const auto registers = thread.stands() && thread.add_options(PTRACE_O_EXITKILL) ? Registers::of(id) : std::nullopt;
    if (!registers || thread_ != 0) continue;
    thread_ = id;
    const std::uint64_t variables = std::max(registers->thread_pointer(id), kNearby);
    kept_ = rseq_area_of(id).value_or(Range{variables - kNearby, variables + kNearby});
  }
}

bool StoppedProcess::kill() const {
  return request_.tracer.call([this] {
    TracedProcess& traced = request_.tracer.process(id());
    // A thread that has been killed takes no more requests.
    const bool was_alive = traced.find(thread_) != nullptr && Registers::of(thread_);
    traced.kill();
    return was_alive;
  });
}

}  // namespace memninja
