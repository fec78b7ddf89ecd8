#include "stoker/formats/open.h"

#include "formats/files/loose_files.h"
#include "formats/path_patterns.h"
#include "formats/registry.h"
#include "formats/several_paths.h"

namespace stoker {
namespace {

DataFlow with_given_classes(const DataFlow& flow, const OpenOptions& options) {
  return options.classes.empty() ? flow : flow.with_classes(options.classes);
}

}  // namespace

DataFlow open(const fs::path& path, const OpenOptions& options) {
  const survey::Scope scope;
  if (is_path_pattern(path)) {
    return with_given_classes(open_several({path}, options), options);
  }
  const Candidate candidate(path, options);
  return with_given_classes(choose_format(candidate).read(candidate), options);
}

DataFlow open(const std::vector<fs::path>& paths, const OpenOptions& options) {
  const survey::Scope scope;
  return with_given_classes(open_several(paths, options), options);
}

DataFlow open(std::initializer_list<fs::path> paths, const OpenOptions& options) {
  return open(std::vector(paths), options);
}

DataFlow open_images(const std::vector<fs::path>& paths) {
  const survey::Scope scope;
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

PackResult pack(const fs::path& source, const fs::path& path, const PackOptions& options) {
  check_path(path);
  return pack(open(source), path, options);
}

}  // namespace stoker
