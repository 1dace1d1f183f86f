// Which stage waited for which is inferred from timing: a stage that starts when no other runs follows all that have
// ended, and any other follows the one that has just ended, or else starts beside the one before it.

#include "memninja/governor/job_meter.hpp"

#include <algorithm>
#include <utility>

namespace memninja {

namespace {

constexpr Seconds kShortestGap = 0.001;
/// A job with more is a build of its own, whose stages would not come in the same order again.
constexpr std::size_t kMostStages = 64;

void extend(std::vector<Interval>& intervals, Interval added) {
  if (!intervals.empty() && added.from - intervals.back().to < kShortestGap) {
    intervals.back().to = added.to;
  } else {
    intervals.push_back(added);
  }
}

}  // namespace

void JobMeter::advance(Seconds now, Seconds held_for) {
  const Interval since{std::exchange(sampled_at_, now), now};
  if (is_parked_) extend(result_.parks, since);
  const Seconds ran_for = std::max(since.to - since.from - held_for, 0.0);
  age_ += ran_for;
  if (held_for > 0)
    extend(result_.holds, is_held_ ? Interval{since.from + ran_for, now} : Interval{since.from, now - ran_for});
}

void JobMeter::add(Seconds now, std::span<const MeteredProcess> processes) {
  const Seconds elapsed = now - sampled_at_;
  Seconds all_held_for = elapsed;
  bool is_parked = false;
  Bytes total = 0;
  Bytes resident = 0;
  Bytes in_workers = 0;
  int workers = 0;
  int held_workers = 0;
  const ProcessUsage* heaviest = nullptr;
  for (const MeteredProcess& process : processes) {
    const ProcessUsage& usage = process.usage;
    total += usage.size();
    resident += usage.resident;
    was_paged_ = was_paged_ || usage.is_paged;
    is_parked = is_parked || usage.parked > 0;
    result_.had_back_end = result_.had_back_end || process.is_back_end;
    if (heaviest == nullptr || usage.size() > heaviest->size()) heaviest = &usage;
    if (usage.has_children || (usage.size() < smallest_stage_ && !process.is_held)) continue;
    in_workers += usage.size();
    ++workers;
    held_workers += static_cast<int>(process.is_held);
    all_held_for = std::min(all_held_for, process.held_for);
    was_ever_held_ = was_ever_held_ || process.held_for > 0;
  }
  is_held_ = workers > 0 && held_workers == workers;
  advance(now, workers > 0 ? all_held_for : 0);
  is_parked_ = is_parked;
  if (is_widened_ && workers > 1) total -= std::max<Bytes>(in_workers - heaviest->size(), 0);
  if (total > recorder_.peak()) {
    result_.heaviest = heaviest->program;
    result_.observation.threads = is_widened_ ? 1 : std::clamp(workers, 1, 1024);
  }
  if (total > 0 && !is_ending_) {
    result_.last_processes.clear();
    for (const MeteredProcess& process : processes) result_.last_processes.push_back(process.usage.id);
  }
  recorder_.add(age_, total);
  resident_recorder_.add(now - started_, resident);
  if (!has_too_many_stages_) follow_stages(processes, elapsed);
}

void JobMeter::follow_stages(std::span<const MeteredProcess> processes, Seconds elapsed) {
  for (auto& [id, stage] : open_stages_) stage.is_seen = false;
  for (const MeteredProcess& process : processes) {
    const auto found = open_stages_.find(process.usage.id);
    if (found == open_stages_.end() || result_.observation.stages[found->second.index].program != process.usage.program)
      continue;
    OpenStage& stage = found->second;
    stage.is_seen = true;
    stage.age += std::max(elapsed - process.held_for, 0.0);
    stage.recorder.add(stage.age, process.usage.size());
  }
  // A process that has come or gone since the last sample is taken to have done so half way.
  std::erase_if(open_stages_, [&](const auto& entry) {
    if (!entry.second.is_seen) close_stage(entry.second, elapsed / 2);
    return !entry.second.is_seen;
  });
  const bool follows_all = open_stages_.empty();
  const std::size_t earlier_stages = stage_ends_.size();
  for (const MeteredProcess& process : processes) {
    if (process.usage.size() >= smallest_stage_ && !process.usage.has_children &&
        !open_stages_.contains(process.usage.id))
      open_stage(process, elapsed / 2, follows_all);
  }
  if (follows_all && stage_ends_.size() > earlier_stages) loose_ends_.clear();
  has_too_many_stages_ = stage_ends_.size() > kMostStages;
}

void JobMeter::open_stage(const MeteredProcess& process, Seconds age, bool follows_all) {
  std::vector<Stage>& stages = result_.observation.stages;
  Stage stage{std::string(process.usage.program), std::string(process.architecture)};
  if (follows_all) {
    stage.after = loose_ends_;
  } else if (!loose_ends_.empty()) {
    stage.after = {loose_ends_.back()};
    loose_ends_.pop_back();
  } else {
    stage.after = stages.back().after;
  }
  Seconds ready = 0;
  for (const std::uint32_t earlier : stage.after) ready = std::max(ready, stage_ends_[earlier]);
  stage.delay = std::max(age_ - age - ready, 0.0);
  OpenStage& open = open_stages_[process.usage.id] = {.index = stages.size(), .age = age};
  open.recorder.add(age, process.usage.size());
  stages.push_back(std::move(stage));
  stage_ends_.push_back(0);
}

void JobMeter::close_stage(const OpenStage& stage, Seconds since_last_sample) {
  result_.observation.stages[stage.index].curve = stage.recorder.finish(stage.age + since_last_sample);
  stage_ends_[stage.index] = age_ - since_last_sample;
  loose_ends_.push_back(static_cast<std::uint32_t>(stage.index));
}

JobMeasurement JobMeter::finish(Seconds now, bool is_held) {
  const Seconds elapsed = now - sampled_at_;
  advance(now, is_held_ && is_held ? elapsed : 0);
  for (const auto& [id, stage] : open_stages_) close_stage(stage, elapsed);
  Observation& observation = result_.observation;
  if (has_too_many_stages_) observation.stages.clear();
  observation.curve = recorder_.finish(age_);
  if (was_ever_held_ || was_paged_ || is_widened_) result_.resident = resident_recorder_.finish(now - started_);
  const Seconds by_stages = duration_of(observation.stages);
  if (by_stages > 0 && was_ever_held_) {
    // The job's own clock also ran while only some of its processes were held.
    observation.curve.duration = by_stages;
  } else if (by_stages > 0) {
    for (Stage& stage : observation.stages) {
      stage.delay *= age_ / by_stages;
      stage.curve.duration *= age_ / by_stages;
    }
  }
  return std::move(result_);
}

}  // namespace memninja
