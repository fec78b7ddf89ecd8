#include "convert/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "base/values/strided.h"
#include "stoker/base/error.h"

namespace stoker::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// NumPy has no bfloat16, so `stoker.bfloat16` is a record with this one field of 16 bits.
constexpr std::string_view bfloat16_field = ":bfloat16:";

struct Element {
  DType dtype;
  Code code;
  /// Its possible letters in a buffer's format, among which the size decides.
  std::string_view letters;
};

constexpr std::array<Element, 13> elements = {{{DType::boolean, Code::Bool, "?"},
                                               {DType::uint8, Code::UInt, "B"},
                                               {DType::int8, Code::Int, "b"},
                                               {DType::uint16, Code::UInt, "H"},
                                               {DType::int16, Code::Int, "h"},
                                               {DType::uint32, Code::UInt, "IL"},
                                               {DType::int32, Code::Int, "il"},
                                               {DType::uint64, Code::UInt, "LQ"},
                                               {DType::int64, Code::Int, "lq"},
                                               {DType::float16, Code::Float, "e"},
                                               {DType::bfloat16, Code::UInt, ""},
                                               {DType::float32, Code::Float, "f"},
                                               {DType::float64, Code::Float, "d"}}};

class Buffer {
 public:
  explicit Buffer(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_RECORDS_RO) != 0) {
      throw nb::python_error();
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  ArrayType type() const { return {dtype(), Shape(per_axis(view_.shape))}; }
  void* data() const { return view_.buf; }
  bool is_plain() const {
    return PyBuffer_IsContiguous(&view_, 'C') != 0 &&
           std::bit_cast<std::intptr_t>(data()) % view_.itemsize == 0;
  }
  void copy_to(const Array& array) const { copy_strided(data(), per_axis(view_.strides), array); }

 private:
  std::span<const std::int64_t> per_axis(const Py_ssize_t* values) const {
    return {values, static_cast<std::size_t>(view_.ndim)};
  }

  DType dtype() const {
    const std::string_view format = view_.format;
    if (format.find(bfloat16_field) != std::string_view::npos) {
      return DType::bfloat16;
    }
    for (const Element& element : elements) {
      if (element.letters.find(format.back()) != std::string_view::npos &&
          size_of(element.dtype) == static_cast<std::size_t>(view_.itemsize)) {
        return element.dtype;
      }
    }
    throw UsageError("expected an array of booleans, integers or floats, got the buffer format '",
                     format, "'");
  }

  Py_buffer view_{};
};

nb::dlpack::dtype dlpack_type(DType dtype) {
  return {static_cast<std::uint8_t>(std::ranges::find(elements, dtype, &Element::dtype)->code),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// Begins as a DLManagedTensor does. Unlike nanobind's, it is dropped without the GIL.
struct Exported {
  static constexpr const char* name = "dltensor";

  nb::dlpack::dltensor tensor;
  void* context = nullptr;
  void (*destroy)(Exported*) = [](Exported* self) { delete self; };
  Array array;
  std::vector<std::int64_t> strides;
};

/// Whoever takes the tensor out of a capsule renames it.
void destroy_if_unused(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Exported::name) != 0) {
    delete static_cast<Exported*>(PyCapsule_GetPointer(capsule, Exported::name));
  }
}

}  // namespace

nb::object to_dlpack(Array array) {
  auto exported = std::make_unique<Exported>();
  exported->strides = array.strides();
  exported->array = std::move(array);
  const Array& kept = exported->array;
  nb::dlpack::dltensor& tensor = exported->tensor;
  tensor.data = kept.data();
  tensor.device = {nb::device::cpu::value, 0};
  tensor.ndim = static_cast<std::int32_t>(kept.shape().rank());
  tensor.dtype = dlpack_type(kept.dtype());
  if (kept.dtype() == DType::bfloat16) {
    tensor.dtype.code = static_cast<std::uint8_t>(Code::Bfloat);
  }
  tensor.shape = const_cast<std::int64_t*>(kept.shape().extents().data());
  tensor.strides = exported->strides.data();
  PyObject* capsule = PyCapsule_New(exported.get(), Exported::name, destroy_if_unused);
  if (capsule == nullptr) {
    throw nb::python_error();
  }
  std::ignore = exported.release();
  return nb::steal(capsule);
}

nb::object to_numpy(const Array& array) {
  const std::span<const std::int64_t> extents = array.shape().extents();
  std::array<std::size_t, Shape::max_rank> shape{};
  std::copy(extents.begin(), extents.end(), shape.begin());
  const nb::capsule owner(new Array(array),
                          [](void* kept) noexcept { delete static_cast<Array*>(kept); });
  const nb::dlpack::dtype dtype = dlpack_type(array.dtype());
  nb::object result = nb::cast(nb::ndarray<nb::numpy>(array.data(), extents.size(), shape.data(),
                                                      owner, array.strides().data(), dtype));
  if (array.dtype() == DType::bfloat16) {
    return result.attr("view")(helper("bfloat16"));
  }
  if (array.dtype() == DType::int64 || array.dtype() == DType::uint64) {
    // They arrive as "long long", which NumPy and torch tell from the usual 64-bit types.
    return result.attr("view")(array.dtype() == DType::int64 ? "i8" : "u8");
  }
  return result;
}

Array copy_of(nb::handle array, Context& context, std::string_view field, Layout layout) {
  const Buffer buffer(array);
  ArrayType type = buffer.type();
  type.layout = type.shape.rank() < 3 ? Layout::row_major : layout;
  Array copy = context.allocate(field, type);
  buffer.copy_to(copy);
  return copy;
}

Array view_of(nb::handle array) {
  if (const Buffer buffer(array); buffer.is_plain()) {
    return {buffer.type(), std::shared_ptr<void>(share(nb::borrow(array)), buffer.data())};
  }
  Context context;
  return copy_of(array, context, {}, Layout::row_major);
}

}  // namespace stoker::python
