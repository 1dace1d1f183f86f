// A paused job frees nothing, so pausing helps only if it comes early enough. This is the banker's algorithm: jobs are
// lined up by how much more they need, and one may run only while those before it could still reach their peaks, one
// after the other. With true forecasts no job is ever evicted. Evictions make up for the forecasts that were wrong.
#include "memninja/sched/pressure.hpp"

#include <algorithm>
#include <tuple>

#include "memninja/sched/tuning.hpp"

namespace memninja {

namespace {

/// A job whose memory stands still for this long may be waiting for a paused one, say for a lock.
constexpr Seconds kStandstill = 10;
constexpr Seconds kThrashing = 2;
constexpr Seconds kHopelessThrashing = 8;

/// Long enough for another build to evict a job and for the kernel to free its memory.
constexpr Seconds kPatienceForRival = 2;

class PressureRelief {
 public:
  PressureRelief(Seconds now, std::span<Job* const> active, const MemoryView& memory, const Forecaster& forecaster,
                 std::vector<Decision>& decisions)
      : now_(now), memory_(memory), forecaster_(forecaster), decisions_(decisions) {
    for (Job* job : active) {
      held_ += job->run.use;
      if (job->state == Job::State::kEvicting) {
        leaving_ += job->run.use;
        eviction_under_way_ = true;
      } else if (!job->run.hosts_build) {
        line_.push_back({job, std::max<Bytes>(forecaster.peak_ahead(*job) - job->run.use, 0),
                         !job->follows_curve() && !forecaster.is_past_peak(*job)});
      }
    }
  }

  void run() {
    if (line_.empty() || is_at_ease()) return;
    std::ranges::sort(line_, {}, [](const Entry& entry) {
      const Job& job = *entry.job;
      // Among jobs that are rising to an unknown peak, the largest goes first: it is best to get a few past theirs.
      return std::tuple(job.spec.job_class, job.runs < kMaxRuns - 1, entry.rising,
                        entry.rising ? -job.run.peak / job.threads() : entry.need, job.id);
    });
    choose_lead();
    counts_on_rival_ = memory_.rival_running && !has_waited_out_rival();
    if (line_.size() == 1 && lead_ != nullptr && !eviction_under_way_ && !counts_on_rival_) return watch_lone_job();
    evict_at_the_brink();
    if (pause_and_resume() && !eviction_under_way_) evict_to_save_time();
  }

 private:
  struct Entry {
    Job* job;
    Bytes need;
    bool rising;
  };

  [[nodiscard]] bool is_at_ease() const {
    Bytes expected = held_ + memory_.promised;
    for (const Entry& entry : line_) {
      if (entry.job->state == Job::State::kPaused) return false;
      expected += entry.need + entry.job->run.burst;
    }
    return expected < memory_.budget && memory_.thrashed_for < kThrashing;
  }

  /// Where very many jobs share the memory, each is small, and yet some must yield.
  [[nodiscard]] bool matters(const Job& job) const {
    return job.run.use > std::min(memory_.budget / 50, held_ / (2 * std::ssize(line_)));
  }
  [[nodiscard]] bool stands_still(const Job& job) const { return now_ - job.run.last_change > kStandstill; }

  /// Pausing a job that is not about to grow only keeps its memory held for longer.
  [[nodiscard]] bool is_level(const Entry& entry) const {
    const Job& job = *entry.job;
    if (entry.rising || held_ > memory_.budget + scaled(brink() - memory_.budget, tuning::kLevelRoom)) return false;
    const Seconds soon = tuning::kLevelSpan * job.chosen().curve.duration;
    const Bytes growth = job.follows_curve() ? forecaster_.forecast(job).between(0, soon) - job.run.use : job.run.burst;
    return growth < scaled(memory_.budget, tuning::kLevelGrowth);
  }

  /// The lead is the job that runs whatever happens.
  void choose_lead() {
    if (memory_.outranked) return;
    const auto rank = [&](const Job& job) { return std::pair(!stands_still(job), matters(job)); };
    for (const Entry& entry : line_) {
      if (entry.job->can_yield() && (lead_ == nullptr || rank(*entry.job) > rank(*lead_))) lead_ = entry.job;
    }
  }

  /// Another build may be unable to give way, and then both would wait for ever.
  bool has_waited_out_rival() {
    if (lead_ == nullptr) return false;
    std::optional<Seconds>& since = lead_->run.at_brink_since;
    since = held_ > brink() ? since.value_or(now_) : std::optional<Seconds>();
    return since && now_ - *since > kPatienceForRival;
  }

  void decide(Job& job, Action action, Reason reason, Bytes needed = 0) {
    job.state = action == Action::kResume  ? Job::State::kRunning
                : action == Action::kPause ? Job::State::kPaused
                                           : Job::State::kEvicting;
    if (action == Action::kEvict) {
      job.run.eviction = reason;
      if (&job == lead_) lead_ = nullptr;
      leaving_ += job.run.use;
      eviction_under_way_ = true;
    }
    decisions_.push_back({action, job.id, reason, job.threads(), needed, memory_.budget - held_});
  }

  /// With nothing else to give up, only the kernel's own limit counts.
  void watch_lone_job() {
    const Bytes margin = std::min(memory_.limit / 200, 128 * kMiB) + 2 * kMiB + lead_->run.burst / 4;
    const bool at_the_wall = held_ + margin > memory_.kernel_ceiling && lead_->run.use > margin / 2;
    const bool is_narrowest = lead_->width == lead_->narrowest();
    // Ending a job that cannot be narrowed ends the build, so a spell of slow reading is not enough for that.
    const bool is_stuck = memory_.thrashed_for >= (is_narrowest ? kHopelessThrashing : kThrashing);
    if ((at_the_wall || is_stuck) && !(memory_.can_swap && is_narrowest)) {
      decide(*lead_, Action::kEvict, memory_.rival_running ? Reason::kNoRoom : Reason::kTooBig, lead_->run.use);
    } else if (lead_->state == Job::State::kPaused) {
      decide(*lead_, Action::kResume, Reason::kNothingRunning);
    }
  }

  [[nodiscard]] Bytes brink() const {
    // A build that is outranked gives way before the other one has to stop.
    if (lead_ == nullptr && memory_.outranked) return memory_.budget;
    return (memory_.budget + memory_.ceiling) / 2 - (lead_ != nullptr ? lead_->run.burst / 2 : 0);
  }

  /// The job that loses the least work for the memory that it frees. Earlier runs count heavily, since a job's last
  /// run holds up the whole build.
  [[nodiscard]] Job* cheapest_victim() const {
    const auto cost = [&](const Job& job) {
      return std::tuple(job.spec.job_class != JobClass::kCompiler, !matters(job), job.runs >= kMaxRuns - 1,
                        job.run.progress * job.runs * job.runs / static_cast<double>(job.run.use));
    };
    Job* victim = nullptr;
    for (const Entry& entry : line_) {
      Job& job = *entry.job;
      // A wide lead of unknown height may push out all others and then not fit after all.
      const bool is_protected =
          &job == lead_ && !(entry.rising && job.runs == 1 && job.width < job.narrowest() && line_.size() > 2);
      if (is_protected || !job.can_yield() || job.state == Job::State::kEvicting || job.run.use == 0 ||
          job.runs >= kMaxRuns)
        continue;
      if (job.spec.job_class != JobClass::kCompiler && !matters(job)) continue;
      if (victim == nullptr || cost(job) < cost(*victim)) victim = &job;
    }
    return victim;
  }

  void evict_at_the_brink() {
    for (bool thrashing = memory_.thrashed_for >= kThrashing && !eviction_under_way_;
         thrashing || held_ - leaving_ > brink(); thrashing = false) {
      Job* victim = cheapest_victim();
      if (victim == nullptr) {
        // Only jobs that cannot yield are left beside the lead, so it is as good as alone.
        if (lead_ != nullptr && !eviction_under_way_ && !counts_on_rival_) watch_lone_job();
        return;
      }
      decide(*victim, Action::kEvict, thrashing ? Reason::kThrashing : Reason::kNoRoom, victim->run.use);
    }
  }

  /// The two flags say whether its next step fits in the budget, and in what the jobs before it can spare.
  [[nodiscard]] bool may_run(const Entry& entry, bool fits, bool can_be_spared) const {
    const Job& job = *entry.job;
    // Memory takes a moment to come back after an eviction, here or in another build.
    if (&job == lead_) return held_ <= brink() || !(eviction_under_way_ || counts_on_rival_);
    if (!job.can_yield() || stands_still(job) || is_level(entry)) return true;
    return job.spec.job_class == JobClass::kCompiler ? fits && can_be_spared : fits || !matters(job);
  }

  /// Returns whether any job is paused.
  bool pause_and_resume() {
    const Bytes others_need = memory_.outranked ? memory_.promised : 0;
    Bytes room = memory_.budget - held_;
    Bytes freed = leaving_;
    Bytes spare = kUnlimited;  // What later jobs may take before an earlier one cannot reach its peak.
    if (memory_.outranked) spare = room - others_need;
    const Bytes leeway = memory_.budget / 100;
    bool any_paused = false;
    for (const Entry& entry : line_) {
      Job& job = *entry.job;
      if (job.state == Job::State::kEvicting) continue;
      const bool paused = job.state == Job::State::kPaused;
      const Bytes step = job.run.burst + (paused ? leeway : 0);
      const bool runs = may_run(entry, step < room, step < spare);
      if (runs == paused) {
        const Reason reason = runs ? Reason::kFits : step < room ? Reason::kRoomForElder : Reason::kNoRoom;
        decide(job, runs ? Action::kResume : Action::kPause, reason, entry.need);
      }
      // Its last growth may have been slowed by the crowd, so without this all paused jobs would go on at once.
      if (runs && paused && &job != lead_) job.run.burst = std::max(job.run.burst, leeway);
      any_paused = any_paused || !runs;
      if (runs) {
        room -= job.run.burst;
        spare -= job.run.burst;
      }
      spare = std::min(spare, memory_.budget - held_ + freed - entry.need);
      if (job.can_yield()) freed += job.run.use;
    }
    return any_paused;
  }

  /// Safety does not call for this eviction. A paused job of unknown shape may hold its memory idle for very long.
  void evict_to_save_time() {
    Job* idlest = nullptr;
    for (const Entry& entry : line_) {
      Job& job = *entry.job;
      const bool is_expendable = job.spec.job_class == JobClass::kCompiler && job.runs == 1 && entry.rising &&
                                 !job.is_measured() && matters(job);
      if (!is_expendable || job.state != Job::State::kPaused || job.run.idle <= tuning::kIdleRent * job.run.progress)
        continue;
      if (idlest == nullptr || job.run.progress < idlest->run.progress) idlest = &job;
    }
    if (idlest != nullptr) decide(*idlest, Action::kEvict, Reason::kHeldTooLong, idlest->run.use);
  }

  Seconds now_;
  const MemoryView& memory_;
  const Forecaster& forecaster_;
  std::vector<Decision>& decisions_;
  std::vector<Entry> line_;
  Job* lead_ = nullptr;
  Bytes held_ = 0;
  Bytes leaving_ = 0;
  bool eviction_under_way_ = false;
  bool counts_on_rival_ = false;
};

}  // namespace

void relieve_pressure(Seconds now, std::span<Job* const> active, const MemoryView& memory, const Forecaster& forecaster,
                      std::vector<Decision>& decisions) {
  PressureRelief(now, active, memory, forecaster, decisions).run();
}

}  // namespace memninja
