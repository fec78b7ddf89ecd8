#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "stoker/data/data_flow.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// How to take a folder or a text file, where its contents leave room for doubt.
enum class Format : std::uint8_t {
  detect,
  /// Each folder is a class, whatever it is called.
  classes,
  /// Every file at any depth is a sample without a label.
  unlabelled,
  /// Each line names a file.
  list,
  /// Each line is a sample.
  text,
};

/// An option that the source has no use for is a UsageError.
struct OpenOptions {
  /// Names the values of records that have no names, such as tensorpack's lists or the rows of an
  /// .npy file. Of an .npz or COCO file it picks the fields to read, and "image=x_train" renames
  /// an array too.
  std::vector<std::string> fields = {};
  Format format = Format::detect;
  /// "train" or "test", for a folder of CIFAR batches.
  std::string split = {};
  /// The folder from which the paths in a list or a COCO file start.
  std::filesystem::path root = {};
  /// A folder with a mask for each image of the folder that is opened, under the same name.
  std::filesystem::path masks = {};
  /// Of text that is not UTF-8 and has no byte order mark, and of the names of class folders:
  /// "cp1252", "latin-1", "shift_jis", "utf-16-le" or any other that iconv knows.
  std::string encoding = {};
};

/// A flow over a data set on disk, whose format is told by content: a pack; a folder or a list of
/// images, WAV or .npy files; images with masks; COCO JSON; an idx, CIFAR, .npy, .npz or text file;
/// or another tool's database. docs/reference/formats.md gives the fields of each. Nothing is
/// written beside the data.
DataFlow open(const std::filesystem::path& path, const OpenOptions& options = {});

/// A flow over image files, and the images anywhere below folders, in the order given. Samples
/// have the fields "image" and "path".
DataFlow open_images(const std::vector<std::filesystem::path>& paths);

/// Packs anything that `open` takes. To give OpenOptions, pack the flow that it returns.
PackResult pack(const std::filesystem::path& source, const std::filesystem::path& path,
                const PackOptions& options = {});

}  // namespace stoker
