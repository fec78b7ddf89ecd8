#include "formats/unpack/output_folder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

// File systems allow 255 bytes for a name, and this leaves room for a number.
constexpr std::size_t max_name_bytes = 230;
constexpr std::size_t max_extension_bytes = 12;
constexpr std::size_t max_path_bytes = 1024;
constexpr std::size_t max_batch_files = 256;
constexpr std::size_t max_batch_bytes = std::size_t{32} << 20;

/// With its dot, or empty.
std::string extension_of(const std::string& name) {
  const std::string extension = fs::path(name).extension();
  return extension.size() <= max_extension_bytes ? extension : "";
}

/// One part of a path, made visible, printable and short enough.
std::string safe_name(std::string_view wanted) {
  std::string name = is_utf8(wanted) ? std::string(wanted) : printable(wanted);
  std::ranges::replace_if(
      name, [](std::uint8_t letter) { return letter < ' ' || letter == 0x7F || letter == '\\'; },
      '_');
  if (name.starts_with('.')) {
    name[0] = '_';
  }
  if (name.size() <= max_name_bytes) {
    return name;
  }
  const std::string extension = extension_of(name);
  name.resize(valid_utf8_size(name.substr(0, max_name_bytes - extension.size())));
  return name + extension;
}

/// Of a path that is too long, the end is kept.
std::string safe_path(std::string_view wanted) {
  std::string path;
  while (!wanted.empty() && path.size() + max_name_bytes < max_path_bytes) {
    const std::size_t start = wanted.rfind('/') + 1;
    const std::string_view name = wanted.substr(start);
    if (!name.empty() && name != "." && name != "..") {
      path.insert(0, safe_name(name) + (path.empty() ? "" : "/"));
    }
    wanted = wanted.substr(0, start == 0 ? 0 : start - 1);
  }
  return path.empty() ? "_" : path;
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, std::string_view first_file,
                           std::vector<std::string> reserved)
    : folder_(std::move(folder)), reserved_(std::move(reserved)) {
  check_path(folder_);
  const fs::file_type type = type_of(folder_);
  if (type == fs::file_type::not_found) {
    create_folder(folder_);
  }
  if ((type != fs::file_type::not_found &&
       (type != fs::file_type::directory || !list_folder(folder_).empty())) ||
      !claim(std::string(first_file))) {
    throw UsageError(folder_.string(), ": this is not an empty folder; remove it, or choose ",
                     "another path");
  }
  if (is_in_object_store(folder_)) {
    uploads_ = std::make_unique<Uploads>();
    taken_.emplace(first_file);
  }
}

std::unique_ptr<File> OutputFolder::claim(const std::string& name) const {
  const fs::path path = folder_ / name;
  try {
    create_folder(path.parent_path(), /*syncs=*/false);
    return std::make_unique<File>(path, File::Mode::create_new);
  } catch (const IoError& error) {
    constexpr std::array bad_names = {EEXIST, ENOTDIR, EISDIR, EINVAL, EILSEQ, ENAMETOOLONG};
    if (std::ranges::count(bad_names, error.code().value()) == 0) {
      throw;
    }
    return nullptr;
  }
}

bool OutputFolder::write(const std::string& name, const std::vector<Bytes>& pieces) const {
  const std::unique_ptr<File> file = claim(name);
  for (std::size_t index = 0; file && index < pieces.size(); ++index) {
    file->write(pieces[index]);
  }
  return file != nullptr;
}

// A store would take a name that is also a folder's, but no disk could hold a copy.
bool OutputFolder::upload(const std::string& name, const std::vector<Bytes>& pieces) {
  for (fs::path part = name; !part.empty(); part = part.parent_path()) {
    if (taken_.contains(part)) {
      return false;
    }
  }
  if (const auto below = taken_.lower_bound(name + "/");
      below != taken_.end() && below->starts_with(name + "/")) {
    return false;
  }
  taken_.insert(name);
  std::string contents;
  for (const Bytes piece : pieces) {
    contents += text_of(piece);
  }
  batch_bytes_ += contents.size();
  batch_.emplace_back(
      [path = folder_ / name, contents = std::move(contents)] { replace_file(path, contents); });
  if (batch_.size() >= max_batch_files || batch_bytes_ >= max_batch_bytes) {
    start_upload();
  }
  return true;
}

void OutputFolder::start_upload() {
  batch_bytes_ = 0;
  uploads_->add("files", [batch = std::exchange(batch_, {})] { run_at_once(batch); });
}

std::string OutputFolder::add(std::string_view wanted, const std::vector<Bytes>& pieces) {
  std::string path = safe_path(wanted);
  if (std::ranges::count(reserved_, lower_case(path.substr(0, path.find('/')))) > 0) {
    path.insert(0, "_");
  }
  const std::string extension = extension_of(path);
  const std::string stem = path.substr(0, path.size() - extension.size());
  // The last two are for a path that leads through a file.
  const std::array candidates = {path, concat(stem, "~", files_, extension),
                                 concat("~", files_, extension), concat("~~", files_)};
  for (const std::string& name : candidates) {
    if (uploads_ ? upload(name, pieces) : write(name, pieces)) {
      for (const Bytes piece : pieces) {
        bytes_ += std::ssize(piece);
      }
      ++files_;
      return name;
    }
  }
  throw IoError((folder_ / path).string(), ": cannot create this file under any name");
}

void OutputFolder::sync() {
  if (uploads_) {
    start_upload();
    uploads_->finish();
  }
  sync_folder(folder_, Volume::Reach::everything);
}

}  // namespace stoker
