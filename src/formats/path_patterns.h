#pragma once

// Paths with a shell's braces and wildcards, on any file system.

#include <cstddef>
#include <string>
#include <vector>

namespace stoker {

/// Whether a path has braces or wildcards, and is not the name of something that exists.
bool is_path_pattern(const std::string& path);

/// The paths that "{a,b}" and "{000..009}" stand for, in the order written. Other braces are
/// ordinary letters. Throws UsageError for more than `limit` paths.
std::vector<std::string> expand_braces(const std::string& pattern, std::size_t limit = 1'000'000);

/// The paths that a pattern stands for. Wildcards give theirs in natural order, and do not match
/// hidden names; "**" is any number of folders. A part of the path that exists is taken as it is.
/// Throws IoError for a path that braces name and that is absent, and for wildcards without a
/// match.
std::vector<std::string> expand_path_pattern(const std::string& pattern);

/// Whether wildcards in `pattern` would have matched a file of this name, if it were there.
bool would_match_name(const std::string& pattern, const std::string& name);

}  // namespace stoker
