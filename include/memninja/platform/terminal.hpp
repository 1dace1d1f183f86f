// What kind of device the standard streams go to.

#pragma once

namespace memninja {

enum class Stream { kOutput, kError };

/// Whether the stream is a terminal that understands escape codes.
bool is_capable_terminal(Stream stream);
/// 0 if the width is not known.
int terminal_columns(Stream stream);

}  // namespace memninja
