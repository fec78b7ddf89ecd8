// Which file system serves a path.
#include <map>
#include <optional>

#include "base/encoding/text.h"
#include "base/threads/fork.h"
#include "io/stores/addresses.h"
#include "io/stores/schemes.h"
#include "io/volume.h"

namespace stoker {
namespace {

struct Mounts {
  ForkSafeMutex mutex;
  /// Each prefix ends in a slash, and comes before the shorter ones that it starts with.
  std::map<std::string, std::shared_ptr<Volume>, std::greater<>> volumes = {
      {"memory://", as_volume(memory_file_system())}};
};

Mounts& mounts() {
  static auto* const all = new Mounts;  // Never destroyed, since threads may read during the exit.
  return *all;
}

std::string with_slash(const std::string& path) { return path.ends_with('/') ? path : path + "/"; }

/// The path as "scheme://a/b", if it has a scheme. One letter would be a drive of Windows.
std::optional<std::string> as_uri(const std::string& path) {
  const std::string folder = with_slash(path);
  const std::size_t slash = folder.find('/');
  if (slash < 3 || folder.find(':') != slash - 1) {
    return std::nullopt;
  }
  const fs::path rest = folder.substr(slash + (folder[slash + 1] == '/' ? 2 : 1)) + "x";
  return folder.substr(0, slash) + "//" + rest.lexically_normal().parent_path().string();
}

std::shared_ptr<Volume> mounted_at(const std::string& path) {
  const std::string folder = with_slash(path);
  const std::lock_guard lock(mounts().mutex);
  for (const auto& [prefix, volume] : mounts().volumes) {
    if (folder.starts_with(prefix)) {
      return volume;
    }
  }
  return nullptr;
}

/// The same without its secrets, unless a user's own file system serves it, which needs them.
std::optional<std::string> as_plain_uri(const std::string& path) {
  std::optional<std::string> uri = as_uri(path);
  const bool may_hold_secrets = uri && path.find_first_of("?@") != std::string::npos;
  return may_hold_secrets && !mounted_at(*uri) ? as_uri(hide_secrets(path)) : uri;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): it takes a share, as its callers expect.
void mount(const std::string& prefix, std::shared_ptr<FileSystem> files) {
  const std::string folder = with_slash(as_uri(prefix).value_or(prefix));
  if (!as_uri(prefix) && !prefix.starts_with('/')) {
    throw UsageError("mount: expected a prefix such as 'store://', got '", prefix, "'");
  }
  // What was mounted before is dropped after the lock, since that may run a user's code.
  std::shared_ptr<Volume> volume = files ? as_volume(files) : nullptr;
  const std::lock_guard lock(mounts().mutex);
  mounts().volumes[folder].swap(volume);
  if (!files) {
    mounts().volumes.erase(folder);
  }
}

bool is_mounted(const fs::path& path) { return mounted_at(as_uri(path).value_or(path)) != nullptr; }

Location locate(const fs::path& path) {
  const std::optional<std::string> uri = as_plain_uri(path);
  if (std::shared_ptr<Volume> volume = mounted_at(uri.value_or(path))) {
    return {std::move(volume), uri ? fs::path(*uri) : path};
  }
  if (!uri) {
    return {local_volume(), path};
  }
  const std::string scheme = uri->substr(0, uri->find(':'));
  if (auto volume = with_place(*uri, [&] { return serve_scheme(scheme).volume; })) {
    return {std::move(volume), *uri};
  }
  const std::lock_guard lock(mounts().mutex);
  throw UsageError(*uri, ": no file system is mounted for ", scheme,
                   ":// addresses; expected a local path, or one under ",
                   quoted_keys(mounts().volumes));
}

fs::path plain_path(const fs::path& path) { return as_plain_uri(path).value_or(path); }

fs::path normal_path(const fs::path& path) {
  const std::optional<std::string> uri = as_plain_uri(path);
  return uri ? fs::path(*uri) : (fs::absolute(path) / "x").lexically_normal().parent_path();
}

std::shared_ptr<FileSystem> file_system_of(const fs::path& path) {
  if (path.empty()) {
    throw UsageError("the path is empty");
  }
  return locate(path).volume;
}

}  // namespace stoker
