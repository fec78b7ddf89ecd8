#include "foreign/message.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/values/objects.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::foreign {
namespace {

enum class Form : std::uint8_t { array, encoded, text, texts, arrays, object, objects };

class Writer {
 public:
  explicit Writer(Channel& channel) : channel_(channel) { channel.clear(); }

  template <typename T>
  void plain(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    channel_.append({reinterpret_cast<const std::uint8_t*>(&value), sizeof(T)});
  }

  void text(std::string_view value) {
    plain(value.size());
    channel_.append(bytes_of(value));
  }

  void fields(const std::vector<Field>& all) {  // NOLINT(misc-no-recursion)
    plain(all.size());
    for (const Field& field : all) {
      text(field.name);
      plain(field.kind);
      plain(field.container);
      value_of(field);
    }
  }

 private:
  void contents(const Array& array) {
    plain(array.type());
    channel_.append(array.bytes());
  }

  void object_of(const Field& field) {
    const ObjectPointer frozen =
        with_place("field '" + field.name + "'", [&] { return field.object()->frozen(); });
    plain(Form::object);
    text(frozen->type_name());
    plain(frozen->holds_geometry());
    text(dynamic_cast<const SerializedObject&>(*frozen).bytes());
  }

  void value_of(const Field& field) {  // NOLINT(misc-no-recursion)
    if (const auto* array = std::get_if<Array>(&field.value)) {
      plain(Form::array);
      contents(*array);
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      plain(Form::arrays);
      plain(arrays->size());
      std::ranges::for_each(*arrays, [&](const Array& one) { contents(one); });
    } else if (const Encoded* encoded = field.encoded()) {
      plain(Form::encoded);
      text(text_of(encoded->bytes()));
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
      plain(Form::texts);
      plain(texts->size());
      std::ranges::for_each(*texts, [&](const std::string& one) { text(one); });
    } else if (const ObjectList* list = ObjectList::in(field)) {
      plain(Form::objects);
      fields(list->rows());
    } else if (field.object() != nullptr) {
      object_of(field);
    } else {
      plain(Form::text);
      text(std::get<std::string>(field.value));
    }
  }

  Channel& channel_;
};

class Parser {
 public:
  explicit Parser(Bytes message) : rest_(message) {}

  template <typename T>
  T plain() {
    return load<T>(take(sizeof(T)).data());
  }

  std::string_view text() { return text_of(take(plain<std::size_t>())); }

  Sample sample(Context& context) {  // NOLINT(misc-no-recursion)
    Sample result;
    for (auto count = plain<std::size_t>(); count > 0; --count) {
      const std::string name(text());
      const auto kind = plain<Kind>();
      const auto container = plain<Container>();
      result.fields().emplace_back(name, value(name, kind, context), kind).container = container;
    }
    return result;
  }

 private:
  Bytes take(std::size_t size) {
    if (size > rest_.size()) {
      throw FunctionError("a worker process's message is damaged");
    }
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  Array array(std::string_view name, Context& context) {
    const auto type = plain<ArrayType>();
    const Bytes bytes = take(type.byte_size());
    Array result = context.allocate(name, type);
    std::copy(bytes.begin(), bytes.end(), result.data());
    return result;
  }

  ObjectPointer object(Form form) {  // NOLINT(misc-no-recursion)
    if (form == Form::objects) {
      Context own_memory;
      return std::make_shared<ObjectList>(std::move(sample(own_memory).fields()));
    }
    std::string type_name(text());
    const auto holds_geometry = plain<bool>();
    return std::make_shared<SerializedObject>(std::move(type_name), holds_geometry,
                                              std::string(text()));
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  Field::Value value(std::string_view name, Kind kind, Context& context) {
    const auto form = plain<Form>();
    if (kind == Kind::object) {
      return object(form);
    }
    if (form == Form::array) {
      return array(name, context);
    }
    if (form == Form::arrays) {
      Context own_memory;
      std::vector<Array> arrays(plain<std::size_t>());
      std::ranges::generate(arrays, [&] { return array(name, own_memory); });
      return arrays;
    }
    if (form == Form::texts) {
      std::vector<std::string> texts(plain<std::size_t>());
      std::ranges::generate(texts, [&] { return text(); });
      return texts;
    }
    if (form == Form::text) {
      return std::string(text());
    }
    return kind == Kind::mask ? image::mask_from_bytes(text()) : image::from_bytes(text());
  }

  Bytes rest_;
};

}  // namespace

void write_call(Channel& channel, const Call& call, std::int64_t setup_number) {
  Writer writer(channel);
  writer.plain(setup_number);
  writer.plain(call.function);
  writer.plain(call.seed);
  writer.plain(call.global_seed);
  writer.plain(call.index);
  writer.plain(call.epoch);
  writer.plain(call.samples.size());
  for (const Sample& sample : call.samples) {
    writer.fields(sample.fields());
  }
}

std::pair<Call, std::int64_t> read_call(Bytes message) {
  Parser parser(message);
  const auto setup_number = parser.plain<std::int64_t>();
  Call call{parser.plain<std::int64_t>(), parser.plain<std::uint64_t>(),
            parser.plain<std::uint64_t>(), parser.plain<std::int64_t>(),
            parser.plain<std::int64_t>()};
  Context context;
  call.samples.resize(parser.plain<std::size_t>());
  std::ranges::generate(call.samples, [&] { return parser.sample(context); });
  return {std::move(call), setup_number};
}

void write_result(Channel& channel, const Sample& result) {
  Writer writer(channel);
  writer.plain(true);
  writer.fields(result.fields());
}

void write_failure(Channel& channel, const Failure& failure) {
  Writer writer(channel);
  writer.plain(false);
  writer.text(failure.type);
  writer.text(failure.message);
  writer.text(failure.cause.serialized);
}

Sample read_result(Bytes message, Context& context) {
  Parser parser(message);
  if (!parser.plain<bool>()) {
    const Failure failure{std::string(parser.text()),
                          std::string(parser.text()),
                          {.serialized = std::string(parser.text())}};
    failure.raise();
  }
  return parser.sample(context);
}

}  // namespace stoker::foreign
