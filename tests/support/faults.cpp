#include "support/faults.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <map>

#include "io/sealed_file.h"

namespace stoker {
namespace {

ino_t inode_of(const fs::path& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// What has been synced below a folder.
class SyncedTree {
 public:
  explicit SyncedTree(fs::path root) : root_(std::move(root)) { note_all(); }

  void note_all() {
    note(root_);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
      note(entry);
    }
  }

  /// A folder's names, or a file's contents.
  void note(const fs::path& path) {
    if (!fs::is_directory(path)) {
      contents_[hold(path)] = read_text(path);
      return;
    }
    std::map<std::string, Entry>& names = names_[hold(path)] = {};
    for (const fs::directory_entry& entry : list_folder(path)) {
      names[entry.path().filename()] = {hold(entry), entry.is_directory()};
    }
  }

  /// What lies outside is taken to be on the disk already.
  void note_link_from(const fs::path& path) {
    if (*path.lexically_relative(root_).begin() == "..") {
      note(path);
    }
  }

  void note_removal(const fs::path& path) {
    if (const auto names = names_.find(inode_of(path.parent_path())); names != names_.end()) {
      names->second.erase(path.filename());
    }
  }

  void drop_the_rest() {
    for (const fs::directory_entry& entry : list_folder(root_)) {
      fs::remove_all(entry);
    }
    rebuild(root_, inode_of(root_));
  }

  void zero_the_rest() {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_regular_file()) {
        std::string text = read_text(entry);
        const std::string& synced = contents_[hold(entry)];
        std::fill(std::ranges::mismatch(text, synced).in1, text.end(), '\0');
        std::ofstream(entry.path(), std::ios::binary) << text;
      }
    }
  }

 private:
  struct Entry {
    ino_t inode;
    bool is_folder;
  };

  /// Keeps it open, so that no later file gets its number.
  ino_t hold(const fs::path& path) { return held_.try_emplace(inode_of(path), path).first->first; }

  void rebuild(const fs::path& folder, ino_t inode) {
    fs::create_directory(folder);
    for (const auto& [name, entry] : names_[inode]) {
      if (entry.is_folder) {
        rebuild(folder / name, entry.inode);
      } else {
        std::ofstream(folder / name, std::ios::binary) << contents_[entry.inode];
      }
    }
  }

  fs::path root_;
  std::map<ino_t, File> held_;
  std::map<ino_t, std::string> contents_;
  std::map<ino_t, std::map<std::string, Entry>> names_;
};

class FailingDisk final : public QuickDisk {
 public:
  FailingDisk(const fs::path& folder, Fault fault, int failing)
      : synced_(folder), fault_(fault), calls_left_(failing) {}

  int open_to_write(const fs::path& path, int flags) override {
    return is_full() ? -1 : Disk::open_to_write(path, flags);
  }
  ssize_t write(int descriptor, Bytes bytes) override {
    was_short_ = !was_short_ && bytes.size() > 60;
    return is_full() ? -1
                     : Disk::write(descriptor, bytes.first(bytes.size() / (was_short_ ? 2 : 1)));
  }
  int truncate(int descriptor, std::uint64_t size) override {
    return is_full() ? -1 : Disk::truncate(descriptor, size);
  }
  int sync(int descriptor) override {
    return is_full() ? -1 : (synced_.note(concat("/proc/self/fd/", descriptor)), 0);
  }
  int sync_file_system(int /*descriptor*/) override {
    return is_full() ? -1 : (synced_.note_all(), 0);
  }
  int rename(const fs::path& from, const fs::path& to) override {
    return is_full() ? -1 : Disk::rename(from, to);
  }
  int link(const fs::path& from, const fs::path& to) override {
    synced_.note_link_from(from);
    return is_full() ? -1 : Disk::link(from, to);
  }
  int make_folder(const fs::path& path) override {
    return is_full() ? -1 : Disk::make_folder(path);
  }
  int remove(const fs::path& path) override {
    is_full();  // It takes no room, but the process can die here.
    const int result = Disk::remove(path);
    if (result == 0) {
      synced_.note_removal(path);
    }
    return result;
  }

  bool has_failed() const { return calls_left_ < 0; }

  void lose_what_is_not_synced() {
    if (fault_ == Fault::power_cut) {
      synced_.drop_the_rest();
    } else if (fault_ == Fault::power_cut_with_zeros) {
      synced_.zero_the_rest();
    }
  }

 private:
  /// Counts a call, and does not return if the process is to die at it.
  bool is_full() {
    if (--calls_left_ >= 0 || (fault_ == Fault::briefly_full_disk && calls_left_ < -1)) {
      return false;
    }
    if (fault_ != Fault::full_disk && fault_ != Fault::briefly_full_disk) {
      lose_what_is_not_synced();
      raise(SIGKILL);
    }
    errno = ENOSPC;
    return true;
  }

  SyncedTree synced_;
  Fault fault_;
  int calls_left_;
  bool was_short_ = false;
};

// Apart from the statuses that sanitizers exit with.
constexpr int first_status = 100;

int status_of(FailingDisk& disk, const std::function<void()>& action) {
  const auto status = [](Outcome outcome) { return first_status + static_cast<int>(outcome); };
  try {
    action();
  } catch (const std::exception& error) {
    if (std::string_view(error.what()).ends_with("No space left on device")) {
      return status(Outcome::interrupted);
    }
    std::cerr << error.what() << "\n";
    return 1;
  }
  disk.lose_what_is_not_synced();
  return status(disk.has_failed() ? Outcome::finished_despite_it : Outcome::finished_before_it);
}

}  // namespace

void PrintTo(Fault fault, std::ostream* stream) {  // NOLINT(*-identifier-naming)
  constexpr std::array names = {"FullDisk", "BrieflyFullDisk", "Crash", "PowerCut",
                                "PowerCutWithZeros"};
  *stream << names.at(static_cast<std::size_t>(fault));
}

Outcome run_with_fault(const fs::path& folder, Fault fault, int failing,
                       const std::function<void()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    FailingDisk disk(folder, fault, failing);
    _exit(status_of(disk, action));
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
    return Outcome::interrupted;
  }
  if (!WIFEXITED(status) || WEXITSTATUS(status) < first_status) {
    ADD_FAILURE() << "status " << status << " at call " << failing;
    return Outcome::interrupted;
  }
  return static_cast<Outcome>(WEXITSTATUS(status) - first_status);
}

void edit_sealed(const fs::path& path, const std::function<void(Json&)>& edit) {
  Json json = Json::parse(read_text(path));
  edit(json);
  const std::string format = json.at("format");
  replace_file(path, seal(json, {format, json.at("version")}));
}

void make_newer(const fs::path& path) {
  edit_sealed(path, [](Json& json) { json["version"] = json["version"].get<int>() + 1; });
}

}  // namespace stoker
