#include "stoker/formats/open.h"

#include "formats/files/loose_files.h"
#include "formats/path_patterns.h"
#include "formats/registry.h"
#include "formats/remote_source.h"
#include "formats/several_paths.h"

namespace stoker {
namespace {

DataFlow with_given_classes(const DataFlow& flow, const OpenOptions& options) {
  return options.classes.empty() ? flow : flow.with_classes(options.classes);
}

DataFlow flow_over_images(const std::vector<fs::path>& paths, const OpenOptions& /*options*/) {
  LooseFiles::Contents contents{{}, {}, LooseFiles::Extra::path};
  for (const fs::path& path : paths) {
    if (!Candidate(path, {}).is_folder) {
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

}  // namespace

DataFlow open(const fs::path& path, const OpenOptions& options) {
  return open_anywhere({path}, options, [](const auto& paths, const OpenOptions& plain) {
    if (is_path_pattern(paths[0])) {
      return with_given_classes(open_several(paths, plain), plain);
    }
    const Candidate candidate(paths[0], plain);
    return with_given_classes(choose_format(candidate).read(candidate), plain);
  });
}

DataFlow open(const std::vector<fs::path>& paths, const OpenOptions& options) {
  return open_anywhere(paths, options, [](const auto& all, const OpenOptions& plain) {
    return with_given_classes(open_several(all, plain), plain);
  });
}

DataFlow open(std::initializer_list<fs::path> paths, const OpenOptions& options) {
  return open(std::vector(paths), options);
}

DataFlow open_images(const std::vector<fs::path>& paths) {
  return open_anywhere(paths, {}, flow_over_images);
}

PackResult pack(const fs::path& source, const fs::path& path, const PackOptions& options) {
  check_path(path);
  return pack(open(source), path, options);
}

}  // namespace stoker
