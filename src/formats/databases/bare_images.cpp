// An LMDB whose values are image files and nothing more, as LSUN's and StyleGAN's are.
#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/databases/database_readers.h"
#include "formats/records/foreign_fields.h"

namespace stoker {
namespace {

/// Under these, writers note how many images there are.
bool is_bookkeeping_entry(const LmdbEntry& entry) {
  return is_reserved_lmdb_key(entry.key) || entry.key == "length" || entry.key == "num-samples" ||
         entry.key == "num_samples";
}

/// Labels under keys of their own would be lost. They are short, so this reads little.
void refuse_texts_among_images(const DataFiles& files, const std::vector<LmdbEntry>& entries) {
  constexpr std::uint64_t max_label_bytes = 256;
  for (const LmdbEntry& entry : entries) {
    if (entry.value.size <= max_label_bytes &&
        starts_as_text(text_of(files.read(entry.value).bytes()))) {
      throw DataError(files.path(0).string(), ", key '", printable(entry.key),
                      "': expected an image file, as under other keys, got text; read this ",
                      "database with the lmdb package and from_items");
    }
  }
}

}  // namespace

bool is_bare_image(Bytes record) {
  return starts_as_image(text_of(record)) && !starts_as_text(text_of(record));
}

std::shared_ptr<const Source> read_bare_images(DataFiles files, std::vector<LmdbEntry> entries,
                                               const std::string& field) {
  std::erase_if(entries, is_bookkeeping_entry);
  refuse_texts_among_images(files, entries);
  sort_by_number(entries);
  Records records{std::move(files), list_of(entries, &LmdbEntry::value)};
  auto keys = list_of(entries, [](const LmdbEntry& entry) { return printable(entry.key); });
  return std::make_shared<RecordSource>(std::move(records), [field, keys = std::move(keys)](
                                                                const Records& all,
                                                                std::int64_t index) {
    return Sample{image_field(field, text_of(all.read(index).bytes())), {"__key__", keys[index]}};
  });
}

}  // namespace stoker
