// The tests of libgstcudatensor-1.0 use it as an application does, mostly through its wrappers.
#pragma once

#include "gst/cudatensor/typed.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {

namespace api = gstcudatensor;
using Dims = std::vector<gint64>;

/// Matches a callable that throws the wrappers' Error, with that code and `text` in its message.
inline auto FailsAs(GstCudaTensorError code, const std::string& text) {
  return testing::Throws<api::Error>(
      testing::AllOf(testing::Property(&api::Error::code, code),
                     testing::ResultOf([](const api::Error& error) { return error.what(); },
                                       testing::HasSubstr(text))));
}

inline auto IsInvalid(const std::string& text) {
  return FailsAs(GST_CUDA_TENSOR_ERROR_INVALID, text);
}

template <class T>
std::vector<T> items_in(const api::Tensor& tensor) {
  const T* items = tensor.host_data<T>();
  return {items, items + tensor.size() / sizeof(T)};
}

template <class T>
std::vector<T> items_in(const Buffer& buffer, const char* name) {
  return items_in<T>(api::Tensor::find(buffer.get(), name));
}

inline std::vector<std::string> names_in(const Buffer& buffer) {
  std::vector<std::string> names;
  for (const api::Tensor& tensor : api::Tensor::list(buffer.get())) names.push_back(tensor.name());
  return names;
}

/// Calls `model` with each buffer that leaves the element, made writable.
inline void on_buffer(const Pipeline& pipeline, const char* element,
                      std::function<void(GstBuffer*)> model) {
  using Model = decltype(model);
  const auto probe = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
    EXPECT_NO_THROW((*static_cast<Model*>(data))(api::writable_buffer(info)));
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pipeline.pad(element, "src").get(), GST_PAD_PROBE_TYPE_BUFFER, probe,
                    new Model(std::move(model)),
                    [](gpointer data) { delete static_cast<Model*>(data); });
}

class ApiTest : public ElementTest {
 protected:
  static constexpr int kPixels = 64 * 64;

  void TearDown() override {
    gst_cuda_tensor_wait_for_releases();
    ElementTest::TearDown();
  }

  int device_number() const { return stream().is_cuda() ? 0 : GST_CUDA_TENSOR_HOST; }

  Buffer shade(int level) const { return flat_frame(gray, {level}); }

  /// uint8 [1,1,64,64], from a pipeline that has ended.
  api::Tensor image_of(int level) const {
    return api::Tensor::find(convert(to_bytes, gray, shade(level)).get());
  }

  const std::string gray = video_caps("GRAY8", 64, 64);
  const std::string to_bytes = "cudaresize dtype=uint8 color=gray";
};

}  // namespace cudatensor::test
