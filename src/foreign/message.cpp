#include "foreign/message.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/values/objects.h"
#include "image/codecs/coefficients/coefficient_file.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::foreign {
namespace {

enum class Form : std::uint8_t { array, encoded, text, texts, arrays, object, objects };

// NOLINTBEGIN(misc-no-recursion): a list of objects holds fields.
class Writer {
 public:
  explicit Writer(Channel& channel) : channel_(channel) { channel.clear(); }

  template <typename... Parts>
  void add(const Parts&... parts) {
    (put(parts), ...);
  }

 private:
  template <typename T>
  requires std::is_trivially_copyable_v<T>
  void put(const T& value) {
    channel_.append({reinterpret_cast<const std::uint8_t*>(&value), sizeof(T)});
  }

  template <typename T>
  void put(const std::vector<T>& list) {
    put(list.size());
    for (const T& element : list) {
      put(element);
    }
  }

  void put(Bytes bytes) {
    put(bytes.size());
    channel_.append(bytes);
  }

  void put(const std::string& text) { put(bytes_of(text)); }

  void put(const Array& array) {
    put(array.type());
    channel_.append(array.bytes());
  }

  void put(const Sample& sample) { put(sample.fields()); }

  void put(const Field& field) {
    add(field.name, field.kind, field.container);
    if (const auto* array = std::get_if<Array>(&field.value)) {
      add(Form::array, *array);
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      add(Form::arrays, *arrays);
    } else if (const Encoded* encoded = field.encoded()) {
      add(Form::encoded, field.kind == Kind::mask ? encoded->bytes() : held_by(*encoded));
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
      add(Form::texts, *texts);
    } else if (const ObjectList* list = ObjectList::in(field)) {
      add(Form::objects, list->rows());
    } else if (const Object* object = field.object()) {
      const ObjectPointer frozen =
          with_place("field '" + field.name + "'", [&] { return object->frozen(); });
      add(Form::object, frozen->type_name(), frozen->holds_geometry(),
          dynamic_cast<const SerializedObject&>(*frozen).bytes());
    } else {
      add(Form::text, std::get<std::string>(field.value));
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

  Sample sample(Context& context) {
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

  ObjectPointer object(Form form) {
    if (form == Form::objects) {
      Context own_memory;
      return std::make_shared<ObjectList>(std::move(sample(own_memory).fields()));
    }
    std::string type_name(text());
    const auto holds_geometry = plain<bool>();
    return std::make_shared<SerializedObject>(std::move(type_name), holds_geometry,
                                              std::string(text()));
  }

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
    return kind == Kind::mask ? image::mask_from_bytes(text()) : image::from_held(text());
  }

  Bytes rest_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void write_call(Channel& channel, const Call& call, std::int64_t setup_number) {
  Writer(channel).add(setup_number, call.function, call.seed, call.global_seed, call.index,
                      call.epoch, call.samples);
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

void write_result(Channel& channel, const Sample& result) { Writer(channel).add(true, result); }

void write_failure(Channel& channel, const Failure& failure) {
  Writer(channel).add(false, failure.type, failure.message, failure.cause.serialized);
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
