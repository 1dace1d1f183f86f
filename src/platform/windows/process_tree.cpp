// `ProcessTree` from the job objects of this program's commands. Only sccache's daemon needs a list of all processes.

#include "memninja/platform/process_tree.hpp"

#include "job_object.hpp"
// It needs windows.h before it.
#include <tlhelp32.h>

#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

template <class Matches>
std::vector<ProcessId> search_machine(Matches&& matches) {
  std::vector<ProcessId> found;
  const Handle snapshot = own_handle(::CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W entry{};
  entry.dwSize = sizeof entry;
  for (BOOL has_entry = ::Process32FirstW(snapshot.get(), &entry); has_entry;
       has_entry = ::Process32NextW(snapshot.get(), &entry)) {
    if (matches(entry)) found.push_back(process_with(entry.th32ProcessID));
  }
  return found;
}

void read_usage(ProcessSample& sample, HANDLE process) {
  const ProcessMemory memory = memory_of(process);
  sample.committed = memory.committed;
  // The working set also has the pages of files, and no cheap call tells them apart.
  sample.resident = std::min(memory.working_set, memory.committed);
  sample.mapped = memory.working_set - sample.resident;
  FILETIME unused{};
  FILETIME user{};
  ::GetProcessTimes(process, &unused, &unused, &unused, &user);
  sample.cpu_time = ratio(ticks_of(user), kTicksPerSecond);
}

class WindowsProcessTree final : public ProcessTree {
 public:
  void refresh() override { children_.clear(); }

  std::vector<ProcessSample> measure(std::span<const ProcessId> roots, const Filter& leave_out,
                                     Detail detail) override {
    std::vector<ProcessSample> samples;
    const auto add = [&](std::span<const ProcessId> processes, std::optional<std::size_t> parent) {
      for (const ProcessId process : processes) {
        const OpenProcessFacts* facts = facts_of(process);
        if (facts == nullptr || is_shared_server(facts->name) || has_ended(facts->handle.get())) continue;
        if (parent) samples[*parent].has_children = true;
        if (leave_out && leave_out(process, parent)) continue;
        samples.push_back({.id = process, .parent = parent, .birth = facts->birth, .name = facts->name});
        if (detail != Detail::kNamesOnly) read_usage(samples.back(), facts->handle.get());
      }
    };
    add(roots, std::nullopt);
    for (std::size_t i = 0; i < samples.size(); ++i) add(children_of(samples[i].id), i);
    return samples;
  }

  std::vector<ProcessId> children_of(ProcessId process) override {
    if (children_.empty()) list_members();
    if (const auto known = children_.find(process); known != children_.end()) return known->second;
    return children_[process] = search_machine([&](const PROCESSENTRY32W& entry) {
             return entry.th32ParentProcessID == process.value && is_child(process_with(entry.th32ProcessID), process);
           });
  }

  std::vector<ProcessId> find(std::string_view name) override {
    const std::string file = std::string(name) + ".exe";
    return search_machine([&](const PROCESSENTRY32W& entry) {
      return lower_case(narrow(entry.szExeFile)) == file && facts_of(process_with(entry.th32ProcessID)) != nullptr;
    });
  }

  std::vector<std::string> arguments(ProcessId process) override { return arguments_of(process); }
  std::string directory(ProcessId process) override { return directory_of(process); }
  // Windows does not tell which handles of another process are pipes.
  std::vector<PipeEnd> pipes(ProcessId /*process*/) override { return {}; }

 private:
  const OpenProcessFacts* facts_of(ProcessId process) {
    if (const auto known = facts_.find(process); known != facts_.end()) return &known->second;
    auto facts = read_facts(process);
    // Under Wine, a process has no name until it has begun to run.
    return facts && !facts->name.empty() ? &facts_.emplace(process, std::move(*facts)).first->second : nullptr;
  }

  bool is_child(ProcessId process, ProcessId parent) {
    const OpenProcessFacts* child = facts_of(process);
    const OpenProcessFacts* older = facts_of(parent);
    return child != nullptr && older != nullptr && process != parent && older->birth <= child->birth;
  }

  void list_members() {
    std::erase_if(facts_, [](const auto& entry) { return has_ended(entry.second.handle.get()); });
    children_[own_process()];
    for (const auto& [root, members] : CommandInJob::members_of_all()) {
      children_[own_process()].push_back(root);
      children_[root];
      for (const ProcessId member : members) children_[member];
      for (const ProcessId member : members) {
        const OpenProcessFacts* facts = facts_of(member);
        if (member == root || facts == nullptr) continue;
        // An orphan counts as a child of the command's first process.
        const bool has_parent = std::ranges::count(members, facts->parent) > 0 && is_child(member, facts->parent);
        children_[has_parent ? facts->parent : root].push_back(member);
      }
    }
  }

  std::map<ProcessId, OpenProcessFacts> facts_;
  /// Empty until it is needed after a `refresh`.
  std::map<ProcessId, std::vector<ProcessId>> children_;
};

}  // namespace

std::unique_ptr<ProcessTree> make_process_tree(bool /*full_scan*/) { return std::make_unique<WindowsProcessTree>(); }

}  // namespace memninja
