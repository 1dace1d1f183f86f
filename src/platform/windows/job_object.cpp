// A command in a job object of its own.

#include "job_object.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "memninja/platform/exit_status.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

namespace {

constexpr DWORD kLongestEndMilliseconds = 5000;

std::mutex live_jobs_mutex;
std::map<ProcessId, HANDLE> live_jobs;

// No process may break away. The programs of MSYS2 and Cygwin would do so wherever they may, with their compilers.
void set_job_limits(HANDLE job, DWORD flags, std::size_t memory = 0) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = flags | (memory > 0 ? JOB_OBJECT_LIMIT_JOB_MEMORY : 0);
  limits.JobMemoryLimit = memory;
  ::SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

std::vector<ProcessId> members_of(HANDLE job) {
  // The first place takes the two counts that come before the ids.
  std::vector<ULONG_PTR> places(64);
  while (!::QueryInformationJobObject(job, JobObjectBasicProcessIdList, places.data(),
                                      static_cast<DWORD>(places.size() * sizeof(ULONG_PTR)), nullptr)) {
    if (::GetLastError() != ERROR_MORE_DATA) return {};
    places.resize(4 * places.size());
  }
  const DWORD count = reinterpret_cast<JOBOBJECT_BASIC_PROCESS_ID_LIST*>(places.data())->NumberOfProcessIdsInList;
  std::vector<ProcessId> members;
  for (const ULONG_PTR id : std::span(places).subspan(1, count))
    members.push_back(process_with(static_cast<DWORD>(id)));
  return members;
}

/// sccache's daemon is in the job object of the client that started it, and so are the compilers that it runs for
/// others.
bool belongs_to_sccache_daemon(ProcessId process) {
  return std::ranges::any_of(process_and_ancestors(process), [](ProcessId each) {
    const auto facts = read_facts(each);
    return facts && facts->name == "sccache" && arguments_of(each).size() == 1;
  });
}

bool is_spared(ProcessId process, const OpenProcessFacts& facts) {
  const std::vector<std::string> arguments = arguments_of(process);
  return is_shared_server(facts.name) || belongs_to_sccache_daemon(process) ||
         (!arguments.empty() && arguments[0] == Guardian::kName);
}

}  // namespace

std::size_t memory_limit_of_own_job() {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  ::QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &limits, sizeof limits, nullptr);
  return (limits.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0 ? limits.JobMemoryLimit : 0;
}

void let_members_outlive(HANDLE job) { set_job_limits(job, 0); }

void end_members(HANDLE job) {
  std::set<ProcessId> seen;
  // They stay open, so that no id is used again meanwhile.
  std::vector<Handle> ended;
  // One of them may start another just before it ends.
  for (std::size_t known = SIZE_MAX; std::exchange(known, ended.size()) != ended.size();) {
    for (const ProcessId member : members_of(job)) {
      const auto facts = seen.insert(member).second ? read_facts(member) : std::nullopt;
      Handle process =
          facts ? open_process(member, PROCESS_TERMINATE | PROCESS_QUERY_INFORMATION | SYNCHRONIZE) : nullptr;
      BOOL is_member = FALSE;
      if (!process || !::IsProcessInJob(process.get(), job, &is_member) || !is_member || is_spared(member, *facts))
        continue;
      ::TerminateProcess(process.get(), ExitStatus::killed().code);
      ended.push_back(std::move(process));
    }
    // A file cannot be removed until the process that writes it is gone.
    for (const Handle& process : ended) ::WaitForSingleObject(process.get(), kLongestEndMilliseconds);
  }
}

CommandInJob::CommandInJob(Launch request, Guardian& guardian)
    : guardian_(guardian), job_(::CreateJobObjectW(nullptr, nullptr)) {
  if (!job_) {
    root_.error = last_error();
    return;
  }
  // A nested build can see only the innermost job object, so a container's limit is repeated there.
  set_job_limits(job_.get(), JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, memory_limit_of_own_job());
  ticket_ = guardian_.watch(job_.get());
  request.job = job_.get();
  root_ = launch(request);
  const std::scoped_lock lock(live_jobs_mutex);
  if (!root_.error) live_jobs[root_.process] = job_.get();
}

CommandInJob::~CommandInJob() {
  let_members_outlive(job_.get());
  guardian_.forget(ticket_);
  const std::scoped_lock lock(live_jobs_mutex);
  live_jobs.erase(root_.process);
}

void CommandInJob::end() const { end_members(job_.get()); }

std::map<ProcessId, std::vector<ProcessId>> CommandInJob::members_of_all() {
  const std::scoped_lock lock(live_jobs_mutex);
  std::map<ProcessId, std::vector<ProcessId>> members;
  for (const auto& [root, job] : live_jobs) members[root] = members_of(job);
  return members;
}

}  // namespace memninja
