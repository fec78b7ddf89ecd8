#include "frames/columns/interchange.h"

#include <cerrno>
#include <deque>
#include <system_error>
#include <utility>

#include "stoker/base/error.h"

namespace stoker::frames {
namespace {

constexpr std::string_view record_format = "+s";

/// A count, and then each key and value after its length. All three are int32.
std::map<std::string, std::string> parse_metadata(const char* encoded) {
  const auto take_number = [&] {
    return load<std::int32_t>(bytes_of({std::exchange(encoded, encoded + 4), 4}).data());
  };
  const auto take_text = [&] {
    const std::int32_t size = take_number();
    return std::string(std::exchange(encoded, encoded + size), size);
  };
  std::map<std::string, std::string> metadata;
  for (std::int32_t left = encoded == nullptr ? 0 : take_number(); left > 0; --left) {
    const std::string key = take_text();
    metadata[key] = take_text();
  }
  return metadata;
}

std::string encode_metadata(const std::map<std::string, std::string>& metadata) {
  std::string encoded;
  const auto add_number = [&](std::int32_t number) { encoded += text_of(memory_of(&number)); };
  add_number(std::ssize(metadata));
  for (const auto& [key, value] : metadata) {
    for (const std::string& text : {key, value}) {
      add_number(std::ssize(text));
      encoded += text;
    }
  }
  return encoded;
}

ColumnType import_type(const ArrowSchema& schema) {
  ColumnType type{schema.name == nullptr ? "" : schema.name, schema.format};
  type.metadata = parse_metadata(schema.metadata);
  type.flags = schema.flags;
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children)) {
    type.children.push_back(import_type(*child));
  }
  if (schema.dictionary != nullptr) {
    type.dictionary.push_back(import_type(*schema.dictionary));
  }
  return type;
}

Column import_column(const ArrowArray& array, const std::shared_ptr<const void>& owner) {
  Column column{.length = array.length,
                .buffers = std::vector(array.buffers, array.buffers + array.n_buffers),
                .owner = owner,
                .offset = array.offset,
                .null_count = array.null_count};
  for (const ArrowArray* child : std::span(array.children, array.n_children)) {
    column.children.push_back(import_column(*child, owner));
  }
  if (array.dictionary != nullptr) {
    column.dictionary.push_back(import_column(*array.dictionary, owner));
  }
  return column;
}

/// What an exported structure points to. A consumer may move a child out and keep it longer, so
/// each has its own.
template <typename Structure, typename Value>
struct Exported {
  Value value;
  std::string metadata = {};
  std::deque<Owned<Structure>> parts = {};
  std::vector<Structure*> children = {};

  /// Fills in what the two structures have in common.
  static Exported& attach(Value value, Structure* output, void (*export_part)(Value, Structure*)) {
    auto kept = std::make_unique<Exported>(Exported{std::move(value)});
    *output = {};
    for (Value& child : kept->value.children) {
      export_part(std::move(child), kept->children.emplace_back(&kept->parts.emplace_back()));
    }
    for (Value& values : kept->value.dictionary) {
      export_part(std::move(values), output->dictionary = &kept->parts.emplace_back());
    }
    output->n_children = std::ssize(kept->children);
    output->children = kept->children.data();
    output->release = [](Structure* released) {
      delete static_cast<Exported*>(released->private_data);
      released->release = nullptr;
    };
    output->private_data = kept.get();
    return *kept.release();
  }
};

void export_type(ColumnType type, ArrowSchema* output) {
  auto& kept = Exported<ArrowSchema, ColumnType>::attach(std::move(type), output, export_type);
  kept.metadata = encode_metadata(kept.value.metadata);
  output->format = kept.value.format.c_str();
  output->name = kept.value.name.c_str();
  output->metadata = kept.value.metadata.empty() ? nullptr : kept.metadata.data();
  output->flags = kept.value.flags;
}

void export_column(Column column, ArrowArray* output) {
  Column& kept =
      Exported<ArrowArray, Column>::attach(std::move(column), output, export_column).value;
  output->length = kept.length;
  output->null_count = kept.null_count;
  output->offset = kept.offset;
  output->n_buffers = std::ssize(kept.buffers);
  output->buffers = kept.buffers.data();
}

void check_code(ArrowArrayStream& stream, int code) {
  if (code != 0) {
    const char* message = stream.get_last_error(&stream);
    throw IoError("the Arrow stream failed: ",
                  message == nullptr ? std::generic_category().message(code) : message);
  }
}

struct ExportedStream {
  ChunkStream chunks;
  std::optional<std::string> error = {};

  static ExportedStream& of(ArrowArrayStream* stream) {
    return *static_cast<ExportedStream*>(stream->private_data);
  }

  /// No exception may pass through a C interface. After one, rows would be missing.
  template <typename Action>
  int attempt(const Action& action) {
    try {
      if (!error) {
        action();
      }
    } catch (const std::exception& thrown) {
      error = thrown.what();
    } catch (...) {
      error = "the work was interrupted";
    }
    return error ? EIO : 0;
  }

  void give_next(ArrowArray* output) {
    *output = {};
    if (const std::optional<Chunk> chunk = chunks.next()) {
      export_chunk(*chunk, output);
    }
  }
};

}  // namespace

std::vector<ColumnType> import_schema(const ArrowSchema& schema) {
  if (schema.release == nullptr || schema.format != record_format) {
    throw UsageError("a frame needs Arrow data with named columns, such as a table's");
  }
  return import_type(schema).children;
}

Chunk import_chunk(ArrowArray* array) {
  const auto owner = std::make_shared<Owned<ArrowArray>>(array);
  Column whole = import_column(*owner, owner);
  if (whole.has_null(0, whole.length)) {
    throw DataError("the Arrow data has a whole row that is null, which a frame cannot hold");
  }
  return Chunk{whole.length, std::move(whole.children)}.slice(whole.offset,
                                                              whole.offset + whole.length);
}

ChunkStream import_stream(ArrowArrayStream* stream) {
  if (stream == nullptr || stream->release == nullptr) {
    throw UsageError("the Arrow stream has been released already");
  }
  const auto owned = std::make_shared<Owned<ArrowArrayStream>>(stream);
  Owned<ArrowSchema> schema;
  check_code(*owned, owned->get_schema(owned.get(), &schema));
  return {import_schema(schema), [owned, has_ended = false]() mutable {
            Owned<ArrowArray> array;
            check_code(*owned, has_ended ? 0 : owned->get_next(owned.get(), &array));
            has_ended = array.release == nullptr;
            return array.release == nullptr ? std::nullopt : std::optional(import_chunk(&array));
          }};
}

void export_schema(const std::vector<ColumnType>& schema, ArrowSchema* output) {
  export_type({.name = "", .format = std::string(record_format), .children = schema, .flags = 0},
              output);
}

void export_chunk(const Chunk& chunk, ArrowArray* output) {
  export_column({chunk.rows, {nullptr}, chunk.columns}, output);
}

void export_stream(ChunkStream chunks, ArrowArrayStream* output) {
  output->private_data = new ExportedStream{std::move(chunks)};
  output->get_schema = [](ArrowArrayStream* stream, ArrowSchema* schema) {
    ExportedStream& self = ExportedStream::of(stream);
    return self.attempt([&] { export_schema(self.chunks.schema, schema); });
  };
  output->get_next = [](ArrowArrayStream* stream, ArrowArray* array) {
    ExportedStream& self = ExportedStream::of(stream);
    return self.attempt([&] { self.give_next(array); });
  };
  output->get_last_error = [](ArrowArrayStream* stream) {
    const std::optional<std::string>& error = ExportedStream::of(stream).error;
    return error ? error->c_str() : nullptr;
  };
  output->release = [](ArrowArrayStream* stream) {
    delete &ExportedStream::of(stream);
    stream->release = nullptr;
  };
}

}  // namespace stoker::frames
