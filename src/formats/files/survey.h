#pragma once

// One `open` puts the same questions to the file system for one format after another, and in a
// bucket each takes a round trip. While a Scope lives, these functions answer as their namesakes in
// io/file.h do, but ask only once. Without one they always ask.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker::survey {

struct Answers;

/// For this thread. An inner one starts anew, since a user's reader may write files and open them.
class Scope {
 public:
  Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  std::unique_ptr<Answers> answers_;
  Answers* outer_;
};

/// In the order of their names.
void visit_folder(const fs::path& path, const std::function<void(const FolderEntry&)>& visit);
std::vector<FolderEntry> list_folder(const fs::path& path);

FileStatus status_of(const fs::path& path);
/// From the listing of a folder above it, if that tells.
fs::file_type type_of(const fs::path& path);
bool is_present(const fs::path& path);
void check_present(const fs::path& path);

/// Whether a folder has an entry of that name. It is listed for that, which unlike a `stat` also
/// answers the next question.
bool has_entry(const fs::path& folder, std::string_view name);

/// Only the last few files stay open, and only their starts are kept.
std::shared_ptr<const File> open_file(const fs::path& path);
std::string read_start(const fs::path& path, std::size_t count);

}  // namespace stoker::survey
