// Takes the statuses of this process's children. The kernel gives a traced child's stops and its end to whichever of
// our threads asks first, so only the tracer asks, and it keeps the status for the thread that started the child.

#pragma once

#include <sys/types.h>

#include <optional>

namespace memninja {

/// What waitpid gives for a child that has ended. Nothing while it runs; SIGCHLD then comes when it is worth asking
/// again. One that is no child counts as having failed.
std::optional<int> reap_child(pid_t child);

// These are for the tracer's thread.

/// Call it before the first attach and after the last detach.
void note_tracing(pid_t process, bool on);
/// What waitpid gives for a tracee, if anything. `may_have_ended` is false if it is known to be in a stop.
std::optional<int> take_status_as_tracer(pid_t thread, bool may_have_ended);

}  // namespace memninja
