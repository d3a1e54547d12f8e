#include "gst/elements/analyze/infer/feeds.hpp"

#include "gst/core/meta.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::gst {
namespace {

FeedType by_rows(TensorType type) {
  type.shape[0] = 1;
  return {type, true};
}

// None for an input that we do not make up.
std::optional<FeedType> made_up(const Port& port, const std::optional<Size>& image) {
  if (!image) return std::nullopt;
  if (port.name == Signature::kSizes) return FeedType{{port.dtype, {1, 2}}, true};
  if (port.name != Signature::kMask) return std::nullopt;
  // A mask may have a size of its own.
  Shape shape = port.shape.rank() == 4 ? Shape{1, 1, image->height, image->width}
                                       : Shape{1, image->height, image->width};
  for (int axis = std::max(shape.rank() - 2, 1); axis < port.shape.rank(); ++axis)
    shape[axis] = port.shape[axis] > 0 ? port.shape[axis] : shape[axis];
  return FeedType{{port.dtype, shape}, true};
}

// Repeats the numbers along the last axis of `to`, or one number over all of it.
void write_numbers(const std::vector<int>& numbers, const AnyTensor& to, const Stream& stream) {
  const Allocation items = visit_dtype(to.dtype(), [&](auto item) {
    std::vector<decltype(item)> typed;
    typed.reserve(numbers.size());
    for (const int number : numbers) typed.emplace_back(static_cast<float>(number));
    return upload_arguments(typed.data(), typed.size() * sizeof(item), stream);
  });
  Shape strides;
  for (int axis = 1; axis <= to.rank(); ++axis)
    strides.push_back(axis == to.rank() && numbers.size() > 1 ? 1 : 0);
  copy({items.data(), to.dtype(), to.shape(), strides}, to, stream);
}

}  // namespace

std::optional<std::vector<FeedType>> foresee_feeds(const Signature& model, const Size& image) {
  const std::optional<ModelInput> wanted = model.image();
  FeedType main = by_rows({model.main().dtype, model.main().shape});
  Shape& shape = main.type.shape;
  std::optional<Size> size;
  if (wanted) {
    size = {wanted->size.width > 0 ? wanted->size.width : image.width,
            wanted->size.height > 0 ? wanted->size.height : image.height};
    const int first = wanted->layout == Layout::nchw ? 2 : 1;
    shape[first] = size->height;
    shape[first + 1] = size->width;
  }
  if (shape.rank() == 0 || std::ranges::min(shape) <= 0) return std::nullopt;
  std::vector<FeedType> types{main};
  for (const Port& port : std::span(model.inputs).subspan(1)) {
    const std::optional<FeedType> type = made_up(port, size);
    if (!type) return std::nullopt;
    types.push_back(*type);
  }
  return types;
}

Feeds::Feeds(const Signature& model, const Input& input, const std::string& tensor, Job& job)
    : model_(model) {
  const std::optional<SharedTensor> found = input.find(tensor);
  if (!found) {
    throw InvalidArgument(concat("the model ", model.path, " takes ", model.main(),
                                 ", and the buffer is a video frame; put a cudaresize before "
                                 "cudainfer, or name a tensor. It has ",
                                 list_of_tensors(input.buffer(), "")));
  }
  main_ = *found;
  const Shape& shape = main_.type.shape;
  const auto check = [&](bool fits, const Port& port, const TensorType& type) {
    require(fits, "the model ", model.path, " takes ", port, ", and the tensor is ", type.dtype,
            type.shape);
  };
  check(model.main().takes_rows_of(main_.type), model.main(), main_.type);
  if (shape.rank() == 4) {
    const std::optional<ModelInput> wanted = main_.image ? std::nullopt : model.image();
    const Layout layout = main_.image ? main_.image->layout
                          : wanted    ? wanted->layout
                                      : Layout::nchw;
    const int first = layout == Layout::nchw ? 2 : 1;
    image_ = {static_cast<int>(shape[first + 1]), static_cast<int>(shape[first])};
  }
  types_.push_back(by_rows(main_.type));
  sources_.push_back(job.read(main_));

  for (const Port& port : std::span(model.inputs).subspan(1)) {
    if (const std::optional<FeedType> type = made_up(port, image_)) {
      check(port.takes_rows_of(type->type), port, type->type);
      types_.push_back(*type);
      sources_.emplace_back();
      continue;
    }
    std::optional<SharedTensor> own = find_named(input.buffer(), port.name);
    if (!own) {
      throw InvalidArgument(concat("the model ", model.path, " also takes ", port,
                                   ", and the buffer has no tensor of that name; it has ",
                                   list_of_tensors(input.buffer(), "")));
    }
    // Attaching gives a single number or row the shape [1,C].
    Shape& given = own->type.shape;
    if (port.shape.rank() == 1) given = {given.count()};
    if (port.shape.rank() == 0 && given.count() == 1) given = {};
    const bool has_slots = port.shape.rank() > 0 && port.shape[0] == model.main().shape[0] &&
                           (given[0] == shape[0] || given[0] == main_.slot_count());
    check(port.takes_rows_of(own->type) &&
              (has_slots || port.shape[0] <= 0 || port.shape[0] == given[0]),
          port, own->type);
    types_.push_back(has_slots ? by_rows(own->type) : FeedType{own->type, false});
    sources_.push_back(job.read(*own));
  }
}

void Feeds::fill(int64_t begin, int64_t end, std::span<const AnyTensor> inputs,
                 const Stream& stream) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!types_[i].has_slots) {
      copy(sources_[i], inputs[i], stream);
      continue;
    }
    const AnyTensor rows = inputs[i].slice(0, 0, end - begin);
    if (sources_[i].rank() > 0) {
      copy(sources_[i].slice(0, begin, end), rows, stream);
    } else if (model_.inputs[i].name == Signature::kSizes) {
      write_numbers({image_->width, image_->height}, rows, stream);
    } else {
      fill_mask(begin, rows, stream);
    }
  }
}

void Feeds::fill_mask(int64_t begin, const AnyTensor& mask, const Stream& stream) const {
  zero_bytes(mask.data(), mask.count() * size_of(mask.dtype()), stream);
  // The mask's items whose first pixel lies in the content.
  const auto part = [](const AnyTensor& view, int axis, int64_t from, int64_t size, int64_t side) {
    return view.slice(axis, divide_up(from * view.size(axis), side),
                      divide_up((from + size) * view.size(axis), side));
  };
  for (int64_t row = 0; row < mask.size(0); ++row) {
    const Rect whole = Rect::of(*image_);
    const Rect content = intersect(main_.slot(begin + row).content.value_or(whole), whole);
    const AnyTensor lines =
        part(mask.slice(0, row, row + 1), mask.rank() - 2, content.y, content.height, whole.height);
    write_numbers({1}, part(lines, mask.rank() - 1, content.x, content.width, whole.width), stream);
  }
}

}  // namespace cudatensor::gst
