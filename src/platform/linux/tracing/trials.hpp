// Finds out whether parking and paging work here, by trying them on a throwaway process. That runs on a thread of its
// own, and only when it is asked for.

#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "memninja/platform/process_control.hpp"
#include "tracer.hpp"

namespace memninja {

/// Any thread may call its methods.
class Trials {
 public:
  explicit Trials(Tracer& tracer) : tracer_(tracer) {}
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials();

  /// Starts the trial, and those before it, unless that has been done.
  void start(Trial trial);
  /// The same, but it waits for the outcome.
  Abilities await(Trial trial);
  Abilities seen();

 private:
  class Subject;

  void run();
  void try_parking(bool with_disk);
  void try_paging();
  /// Ends a trial that is under way.
  void kill_subject() const;

  Tracer& tracer_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Abilities abilities_;
  Trial wanted_ = Trial::kNone;
  Trial done_ = Trial::kNone;
  pid_t subject_ = 0;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace memninja
