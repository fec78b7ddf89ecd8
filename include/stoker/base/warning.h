#pragma once

#include <functional>
#include <string>

namespace stoker {

using WarningHandler = std::function<void(const std::string& message)>;

/// Reports something that a user should know but that does not stop the work.
void warn(const std::string& message);

/// Sends the whole process's warnings to `handler`, which may be called from any thread, and
/// returns the handler it replaces. An empty one restores the default: a line on standard error.
WarningHandler set_warning_handler(WarningHandler handler);

}  // namespace stoker
