#include "formats/files/survey.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "base/threads/host.h"

namespace stoker::survey {
namespace {

/// A folder's entries. Their names share one string, since there may be millions.
class Entries {
 public:
  explicit Entries(const fs::path& folder) {
    stoker::visit_folder(folder, [&](const FolderEntry& entry) {
      check_interrupt();
      entries_.push_back(
          {names_.size(), static_cast<std::uint32_t>(entry.name.size()), entry.type});
      names_ += entry.name;
    });
    std::ranges::sort(entries_, {}, [&](const Entry& entry) { return name_of(entry); });
    names_.shrink_to_fit();
    entries_.shrink_to_fit();
  }

  void for_each(const std::function<void(const FolderEntry&)>& visit) const {
    for (const Entry& entry : entries_) {
      visit({std::string(name_of(entry)), entry.type});
    }
  }

  fs::file_type type_of(std::string_view name) const {
    const auto found = std::ranges::lower_bound(entries_, name, {},
                                                [&](const Entry& entry) { return name_of(entry); });
    return found != entries_.end() && name_of(*found) == name ? found->type
                                                              : fs::file_type::not_found;
  }

 private:
  struct Entry {
    std::size_t start;
    std::uint32_t size;
    fs::file_type type;
  };

  std::string_view name_of(const Entry& entry) const {
    return std::string_view(names_).substr(entry.start, entry.size);
  }

  std::string names_;
  std::vector<Entry> entries_;
};

struct OpenedFile {
  std::shared_ptr<const File> file;
  std::string start = {};
};

thread_local Answers* current_answers = nullptr;

std::string_view without_last_slashes(const fs::path& path) {
  const std::string_view text = path.native();
  return text.substr(0, std::max<std::size_t>(text.find_last_not_of('/') + 1, 1));
}

}  // namespace

struct Answers {
  std::map<std::string, Entries, std::less<>> folders;
  std::map<std::string, FileStatus, std::less<>> statuses;
  std::deque<OpenedFile> files;

  const Entries& entries_of(const fs::path& folder) {
    return folders.try_emplace(std::string(without_last_slashes(folder)), folder).first->second;
  }

  /// By the nearest folder above it that has been listed.
  std::optional<fs::file_type> listed_type(const fs::path& path) const {
    bool is_own_name = true;
    for (std::string_view rest = without_last_slashes(path);; is_own_name = false) {
      const std::size_t slash = rest.rfind('/');
      const std::string_view name = rest.substr(slash + 1);
      if (name.empty() || name == "." || name == ".." || name.ends_with(':')) {
        return std::nullopt;
      }
      rest = slash == std::string_view::npos ? "." : rest.substr(0, slash);
      if (const auto folder = folders.find(rest); folder != folders.end()) {
        const fs::file_type type = folder->second.type_of(name);
        return is_own_name || type == fs::file_type::not_found ? std::optional(type) : std::nullopt;
      }
    }
  }

  OpenedFile& opened(const fs::path& path) {
    constexpr std::size_t max_files = 16;
    const auto found = std::ranges::find_if(
        files, [&](const OpenedFile& one) { return one.file->path().native() == path.native(); });
    if (found != files.end()) {
      return *found;
    }
    if (files.size() == max_files) {
      files.pop_front();
    }
    files.push_back({std::make_shared<const File>(path)});
    return files.back();
  }
};

namespace {

/// Without a scope, what is learned lasts for this one question.
template <typename Ask>
auto with_answers(const Ask& ask) {
  if (current_answers != nullptr) {
    return ask(*current_answers);
  }
  Answers fresh;
  return ask(fresh);
}

}  // namespace

Scope::Scope()
    : answers_(std::make_unique<Answers>()),
      outer_(std::exchange(current_answers, answers_.get())) {}

Scope::~Scope() { current_answers = outer_; }

void visit_folder(const fs::path& path, const std::function<void(const FolderEntry&)>& visit) {
  with_answers([&](Answers& answers) { answers.entries_of(path).for_each(visit); });
}

std::vector<FolderEntry> list_folder(const fs::path& path) {
  std::vector<FolderEntry> entries;
  survey::visit_folder(path, [&](const FolderEntry& entry) { entries.push_back(entry); });
  return entries;
}

FileStatus status_of(const fs::path& path) {
  return with_answers([&](Answers& answers) {
    const std::string_view key = without_last_slashes(path);
    const auto found = answers.statuses.find(key);
    return found != answers.statuses.end()
               ? found->second
               : answers.statuses.emplace(key, stoker::status_of(path)).first->second;
  });
}

fs::file_type type_of(const fs::path& path) {
  // A disk answers quickly, and knows more than its listings: what is a pipe, and if case matters.
  if (locate(path).volume == local_volume()) {
    return stoker::type_of(path);
  }
  const std::optional<fs::file_type> listed =
      with_answers([&](const Answers& answers) { return answers.listed_type(path); });
  return listed ? *listed : survey::status_of(path).type;
}

bool is_present(const fs::path& path) { return survey::type_of(path) != fs::file_type::not_found; }

void check_present(const fs::path& path) {
  check_path(path);
  if (!survey::is_present(path)) {
    stoker::check_present(path);
  }
}

bool has_entry(const fs::path& folder, std::string_view name) {
  return with_answers([&](Answers& answers) {
    return answers.entries_of(folder).type_of(name) != fs::file_type::not_found;
  });
}

std::shared_ptr<const File> open_file(const fs::path& path) {
  return with_answers([&](Answers& answers) { return answers.opened(path).file; });
}

std::string read_start(const fs::path& path, std::size_t count) {
  constexpr std::size_t least_read = 1 << 12;
  constexpr std::size_t most_kept = 1 << 20;
  if (count > most_kept) {
    return stoker::read_start(path, count);
  }
  return with_answers([&](Answers& answers) {
    auto& [file, start] = answers.opened(path);
    if (start.size() < count && start.size() < file->size()) {
      std::string longer(std::min<std::uint64_t>(file->size(), std::max(count, least_read)), '\0');
      file->read_at(0, memory_of(longer.data(), longer.size()));
      start = std::move(longer);
    }
    return start.substr(0, count);
  });
}

}  // namespace stoker::survey
