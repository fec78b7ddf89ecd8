// The sparse rows of SVMlight and LIBSVM. Only where each row lies is kept in memory.
#include <algorithm>
#include <cmath>
#include <map>

#include "formats/files/file_marks.h"
#include "formats/folders/split_folders.h"
#include "formats/layouts/picked_fields.h"
#include "formats/layouts/words.h"
#include "formats/size_limits.h"
#include "formats/svmlight/svmlight_row.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

/// What no file declares, and so takes a look at every row. The splits of a set share it.
struct SvmlightColumns {
  /// 0 if any row has that index, as scikit-learn decides.
  std::int64_t first_index = 1;
  std::int64_t last_index = 0;
  bool has_whole_labels = true;
  bool has_label_lists = false;
  bool has_queries = false;

  void add(const SvmlightRow& row) {
    if (!row.indices.empty()) {
      first_index = std::min(first_index, row.indices.front());
      last_index = std::max(last_index, row.indices.back());
    }
    for (const double label : row.labels) {
      has_whole_labels = has_whole_labels && label == std::floor(label) && std::abs(label) < 0x1p53;
    }
    has_label_lists = has_label_lists || row.labels.size() > 1;
    has_queries = has_queries || row.query.has_value();
  }

  std::int64_t count() const { return last_index - first_index + 1; }
};

struct SvmlightFile {
  fs::path path;
  std::unique_ptr<File> file;
  /// Where each line starts, and then the end of the file.
  std::vector<std::uint64_t> starts = {};
  /// The line of each row, from 0.
  std::vector<std::int64_t> lines = {};

  std::string place_of(std::int64_t line) const {
    return concat(path.string(), ", line ", line + 1);
  }
};

SvmlightFile index_svmlight(const fs::path& path, const std::string& encoding,
                            SvmlightColumns& columns) {
  SvmlightFile index{path, open_text(path, encoding)};
  for_each_line(*index.file, [&](const TextLine& line) {
    index.starts.push_back(line.offset);
    try {
      if (const std::optional<SvmlightRow> row =
              parse_svmlight_row(line.text, /*ends_only=*/true)) {
        columns.add(*row);
        index.lines.push_back(line.number - 1);
      } else if (line.text.starts_with("# Column indices are zero-based")) {
        columns.first_index = 0;  // scikit-learn writes this above a comment.
      }
    } catch (Error& error) {
      error.add_place(index.place_of(line.number - 1));
      throw;
    }
    return true;
  });
  index.starts.push_back(index.file->size());
  if (index.lines.empty()) {
    throw DataError(path.string(), ": expected rows such as '1 3:0.5 7:2', found none");
  }
  return index;
}

class SvmlightSource final : public Source {
 public:
  SvmlightSource(SvmlightFile index, const SvmlightColumns& columns,
                 std::vector<std::string> fields)
      : index_(std::move(index)), columns_(columns), fields_(std::move(fields)) {}

  std::int64_t size() const override { return std::ssize(index_.lines); }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    const std::int64_t line = index_.lines.at(index);
    const std::uint64_t start = index_.starts[line];
    const std::string text = read_piece(*index_.file, start, index_.starts[line + 1] - start);
    std::optional<SvmlightRow> row =
        parse_svmlight_row(std::string_view(text).substr(0, text.find_first_of("\r\n")));
    if (!row || (!row->indices.empty() && (row->indices.front() < columns_.first_index ||
                                           row->indices.back() > columns_.last_index))) {
      throw DataError("the file has changed since it was opened");
    }
    for (std::int64_t& column : row->indices) {
      column -= columns_.first_index;
    }
    Sample sample;
    for (const std::string& name : fields_) {
      sample.set({name, value_of(name, *row)});
    }
    return sample;
  }

  std::string place(std::int64_t index) const override {
    return index_.place_of(index_.lines.at(index));
  }

  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(concat(join(fields_, "\n"), " ", columns_.first_index, " ", columns_.last_index, " ",
                      columns_.has_whole_labels));
    mark_contents(hasher, *index_.file);
    return hasher.hex();
  }

  std::string stamp() const override {
    return stamp_of(fingerprint(), [this](const auto& visit) { visit(index_.path); });
  }

 private:
  Array value_of(const std::string& field, const SvmlightRow& row) const {
    if (field == "data") {
      return dense(row);
    }
    if (field == "indices" || field == "values") {
      return field == "indices" ? Array::of(row.indices) : Array::of(row.values);
    }
    if (field == "qid") {
      if (!row.query) {
        throw DataError("expected a qid, as other rows have");
      }
      return Array::scalar(*row.query);
    }
    if (field == "label" && row.labels.size() != 1) {
      throw DataError("expected one label, got ", row.labels.size());
    }
    return field == "label" ? labels_of(row).row(0) : labels_of(row);
  }

  Array labels_of(const SvmlightRow& row) const {
    if (columns_.has_whole_labels) {
      return Array::of(
          list_of(row.labels, [](double label) { return static_cast<std::int64_t>(label); }));
    }
    return Array::of(list_of(row.labels, [](double label) { return static_cast<float>(label); }));
  }

  Array dense(const SvmlightRow& row) const {
    Array data(ArrayType{DType::float32, {columns_.count()}});
    const std::span<float> values = data.values<float>();
    std::ranges::fill(values, 0.0F);
    for (std::size_t at = 0; at < row.indices.size(); ++at) {
      values[row.indices[at]] = row.values[at];
    }
    return data;
  }

  SvmlightFile index_;
  SvmlightColumns columns_;
  std::vector<std::string> fields_;
};

/// Most of the first lines, so that a damaged one is reported and the file not taken for text.
bool starts_like_svmlight(const fs::path& path, const std::string& encoding) {
  constexpr unsigned start_size = 1 << 16;
  constexpr std::int64_t max_lines = 32;
  std::string start = read_text_start(path, start_size, encoding);
  if (start.size() >= start_size / 4) {
    start.resize(start.find_last_of(word_gaps) + 1);  // The last word may be cut short.
  }
  std::int64_t sound = 0;
  std::int64_t malformed = 0;
  for (const std::string_view line : split_lines(without_utf8_mark(start))) {
    try {
      const std::optional<SvmlightRow> row = parse_svmlight_row(line);
      sound += row && !row->labels.empty() && !row->indices.empty() ? 1 : 0;
    } catch (const DataError&) {
      ++malformed;
    }
    if (sound + malformed == max_lines) {
      break;
    }
  }
  return sound > 0 && sound >= malformed;
}

/// LIBSVM's own sets are "a9a" and "a9a.t", and some have "ijcnn1.tr" and "ijcnn1.val" too.
std::string svmlight_split_of(std::string name, const std::vector<std::string>& names) {
  const std::string suffix = name.ends_with(".gz") ? ".gz" : "";
  name.resize(name.size() - suffix.size());
  if (name.ends_with(".t") || name.ends_with(".tr")) {
    return name.ends_with(".t") ? "test" : "train";
  }
  if (contains(names, name + ".t" + suffix) && split_spelled_by(name).empty()) {
    return contains(names, name + ".tr" + suffix) ? "trainval" : "train";
  }
  return split_spelled_by(name);
}

/// Each file is a split. They go by their own names unless each spells a different one.
std::map<std::string, fs::path> find_svmlight_splits(const Candidate& folder) {
  constexpr std::size_t max_files = 16;
  const Listing& listing = listing_of(folder);
  std::vector<std::string> names;
  if (listing.samples.empty() && listing.folders.empty() &&
      listing.other_files.size() <= max_files) {
    std::ranges::copy_if(listing.other_files, std::back_inserter(names), [&](const auto& name) {
      return survey::type_of(folder.path / name) == fs::file_type::regular &&
             starts_like_svmlight(folder.path / name, folder.options.encoding);
    });
  }
  std::map<std::string, fs::path> spelled;
  std::map<std::string, fs::path> named;
  for (const std::string& name : names) {
    spelled.emplace(svmlight_split_of(name, names), folder.path / name);
    named.emplace(name, folder.path / name);
  }
  return spelled.size() == named.size() && !spelled.contains("") ? spelled : named;
}

struct SvmlightPaths {
  std::vector<fs::path> own;
  std::vector<fs::path> other_splits = {};
};

SvmlightPaths find_svmlight_paths(const Candidate& source) {
  if (!source.is_folder) {
    refuse_split_option(source);
    return {source.files.empty() ? std::vector{source.path} : source.files, source.other_splits};
  }
  std::map<std::string, fs::path> splits = find_svmlight_splits(source);
  if (splits.empty()) {
    throw DataError(source.path.string(), ": expected a folder with an SVMlight file for each ",
                    "split, and no images or other folders");
  }
  const auto own = splits.extract(
      split_to_open(source, list_of(splits, [](const auto& entry) { return entry.first; })));
  return {{own.mapped()}, list_of(splits, [](const auto& entry) { return entry.second; })};
}

DataFlow read_svmlight(const Candidate& source) {
  const SvmlightPaths paths = find_svmlight_paths(source);
  SvmlightColumns columns;
  const auto add_file = [&](const fs::path& path) {
    return index_svmlight(path, source.options.encoding, columns);
  };
  // Any one file may lack the first column or the last.
  std::ranges::for_each(paths.other_splits, add_file);
  std::vector<SvmlightFile> files = list_of(paths.own, add_file);
  std::vector<std::string> fields = {"data", columns.has_label_lists ? "labels" : "label"};
  if (columns.has_queries) {
    fields.emplace_back("qid");
  }
  fields = picked_fields(source, fields, {"indices", "values"});
  if (contains(fields, "data") && columns.count() * sizeof(float) > max_value_bytes) {
    throw DataError(source.path.string(), ": rows of ", columns.count(), " features are too long ",
                    "to fill in; pick 'indices' and 'values' in the option 'fields'");
  }
  std::vector<DataFlow> flows;
  flows.reserve(files.size());
  for (SvmlightFile& file : files) {
    flows.push_back(flow_over<SvmlightSource>(std::move(file), columns, fields));
  }
  return flows.size() == 1 ? flows[0] : concatenate(flows);
}

bool fits_svmlight(const Candidate& source) {
  return source.is_folder ? !find_svmlight_splits(source).empty()
                          : starts_like_svmlight(source.path, source.options.encoding);
}

}  // namespace

FormatReader svmlight_format() {
  return {.name = "svmlight",
          .takes = FormatReader::both,
          .options = {"fields", "split", "encoding"},
          .fits = fits_svmlight,
          .read = read_svmlight,
          .joins_files = true,
          .reason = "its lines are labels and index:value pairs"};
}

}  // namespace stoker
