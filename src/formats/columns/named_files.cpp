#include "formats/columns/named_files.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "base/threads/host.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// A sentence is no path, and asking the system for it would be an error of its own.
bool may_be_path(std::string_view cell) {
  constexpr std::size_t max_name_size = 255;
  constexpr std::size_t max_path_size = 2048;
  std::size_t name_size = 0;
  return !cell.empty() && cell.size() < max_path_size && is_utf8(cell) &&
         std::ranges::all_of(cell, [&](unsigned char byte) {
           name_size = byte == '/' || byte == '\\' ? 0 : name_size + 1;
           return byte >= ' ' && name_size <= max_name_size;
         });
}

}  // namespace

/// Backslashes are Windows separators, and accents may be spelled in the other way than on the
/// disk, unless a file really has this name.
std::string NamedFiles::as_on_disk(const std::string& path) const {
  const auto is_plain = [](unsigned char byte) { return byte < 0x80 && byte != '\\'; };
  if (std::ranges::all_of(path, is_plain) || survey::is_present(root_ / path)) {
    return path;
  }
  std::string slashed = path;
  std::ranges::replace(slashed, '\\', '/');
  for (const auto respell : {to_nfc, to_nfd}) {
    if (std::string other = respell(slashed);
        other != slashed && survey::is_present(root_ / other)) {
      return other;
    }
  }
  return slashed;
}

const NamedFiles::Stems& NamedFiles::stems_in(const std::string& folder) {
  const auto [entry, is_new] = folders_.try_emplace(folder);
  const fs::path path = root_.empty() && folder.empty() ? "." : root_ / folder;
  if (is_new && survey::type_of(path) == fs::file_type::directory) {
    survey::visit_folder(path, [&stems = entry->second](const FolderEntry& file) {
      check_interrupt();
      if (file.type != fs::file_type::directory && is_utf8(file.name)) {
        const std::size_t end = medium_by_name(file.name) ? file.name.rfind('.') : file.name.size();
        stems.emplace(to_nfc(file.name.substr(0, end)), file.name);
      }
    });
  }
  return entry->second;
}

std::optional<std::string> NamedFiles::find(std::string_view cell) {
  std::string path(trim(cell));
  if (!may_be_path(path)) {
    return std::nullopt;
  }
  if (medium_by_name(path)) {
    return as_on_disk(path);
  }
  std::ranges::replace(path, '\\', '/');
  const std::size_t name_start = path.rfind('/') + 1;
  const std::string folder = as_on_disk(path.substr(0, name_start));
  const auto [first, last] = stems_in(folder).equal_range(to_nfc(path.substr(name_start)));
  std::vector<std::string> names;
  std::for_each(first, last, [&](const auto& entry) { names.push_back(entry.second); });
  std::ranges::sort(names);
  if (names.size() > 1 && medium_by_name(names[0])) {
    throw DataError("'", path, "' may be any of ", quoted_list(names), "; write its extension");
  }
  return names.empty() ? std::nullopt : std::optional(folder + names[0]);
}

std::optional<Medium> NamedFiles::medium_if_present(std::string_view cell) {
  try {
    const std::optional<std::string> path = find(cell);
    return path && survey::is_present(root_ / *path) ? medium_of(root_ / *path) : std::nullopt;
  } catch (const IoError&) {
    return std::nullopt;  // Text that only looks like a path may lead to a closed folder.
  }
}

}  // namespace stoker
