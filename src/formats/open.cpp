#include "stoker/formats/open.h"

#include "formats/databases/databases.h"
#include "formats/files/loose_files.h"
#include "formats/readers.h"
#include "formats/text/list_signs.h"
#include "formats/text/text_file.h"
#include "pack/manifest.h"
#include "pack/pack_source.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

fs::file_type checked_type(const fs::path& path) {
  check_present(path);
  const fs::file_type type = type_of(path);
  if (type != fs::file_type::directory && type != fs::file_type::regular) {
    throw UsageError(path.string(), ": this is neither a folder nor an ordinary file");
  }
  return type;
}

/// Looks at the start alone, so that a large archive is refused without being read.
void refuse_unless_text(const fs::path& path, std::string_view start) {
  if (start.empty()) {
    throw DataError(path.string(), ": the file is empty");
  }
  if (const std::optional<Medium> medium = medium_by_content(path)) {
    throw DataError(path.string(), ": this is one sample; open a folder or a list of ",
                    plural_of(*medium));
  }
  if (!looks_like_text(start)) {
    throw DataError(path.string(), ": this is no kind of data set that can be opened; unpack an ",
                    "archive first, save a spreadsheet as CSV, and open UTF-16 text that has no ",
                    "byte order mark with encoding=\"utf-16-le\" or --encoding utf-16-le");
  }
}

OpenedSource read_list_or_lines(const fs::path& path, const OpenOptions& options) {
  if (options.format == Format::classes || options.format == Format::unlabelled) {
    throw UsageError(path.string(), ": this is a file, so its format can be 'list' or 'text'");
  }
  if (options.format == Format::text) {
    return read_lines(path, options);
  }
  const std::string start = read_text_start(path, 1 << 16, options.encoding);
  refuse_unless_text(path, start);
  const bool is_list =
      options.format == Format::list || !options.root.empty() || looks_like_list(path, start);
  return is_list ? read_list(path, options) : read_lines(path, options);
}

OpenedSource read_any_file(const fs::path& path, const OpenOptions& options) {
  for (const auto reader : {try_read_numpy, try_read_cifar, try_read_idx, try_read_coco}) {
    if (OpenedSource source = options.format == Format::detect ? reader(path, options) : nullptr) {
      return source;
    }
  }
  return read_list_or_lines(path, options);
}

OpenedSource read_any_folder(const fs::path& folder, const OpenOptions& options) {
  if (options.format == Format::list || options.format == Format::text) {
    throw UsageError(folder.string(), ": this is a folder, so its format can be 'classes' or ",
                     "'unlabelled'");
  }
  const Listing listing = list_entries(folder);
  for (const auto reader : {try_read_pairs, try_read_cifar_folder, try_read_numpy_folder}) {
    if (OpenedSource source =
            options.format == Format::detect ? reader(folder, listing, options) : nullptr) {
      return source;
    }
  }
  return read_folder(folder, listing, options);
}

}  // namespace

DataFlow open(const fs::path& path, const OpenOptions& options) {
  const bool is_folder = checked_type(path) == fs::file_type::directory;
  if (is_folder && is_pack_folder(path)) {
    refuse_other_options(options, "a pack");
    return open_pack(path);
  }
  if (options.format == Format::detect) {
    if (const OpenedSource database = try_read_database(path, options)) {
      refuse_other_options(options, "a database", {"fields"});
      return DataFlow(database);
    }
  }
  return DataFlow(is_folder ? read_any_folder(path, options) : read_any_file(path, options));
}

DataFlow open_images(const std::vector<fs::path>& paths) {
  LooseFiles::Contents contents{{}, {}, LooseFiles::Extra::path};
  for (const fs::path& path : paths) {
    if (checked_type(path) == fs::file_type::regular) {
      contents.files.add({path});
      continue;
    }
    const std::vector<std::string> images = find_images(path);
    if (images.empty()) {
      throw DataError(path.string(), ": there are no images in this folder");
    }
    for (const std::string& image : images) {
      contents.files.add({path / image});
    }
  }
  return DataFlow(std::make_shared<LooseFiles>(std::move(contents)));
}

PackResult pack(const fs::path& source, const fs::path& path, const PackOptions& options) {
  check_path(path);
  return pack(open(source), path, options);
}

}  // namespace stoker
