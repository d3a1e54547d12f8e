// Lends each buffer that passes a pad to the caller's thread, while the streaming thread waits.
#include <condition_variable>
#include <mutex>

#include "gst/core/warnings.hpp"
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

class Tap {
 public:
  /// On the streaming thread.
  GstPadProbeReturn lend(GstPad* pad, GstPadProbeInfo* info) {
    if (is_gap(GST_PAD_PROBE_INFO_BUFFER(info))) return GST_PAD_PROBE_OK;
    const Ref caps(gst_pad_get_current_caps(pad));
    std::unique_lock lock(mutex_);
    loan_ = {.info = info, .element = GST_PAD_PARENT(pad), .caps = caps.get()};
    wake_caller(GST_PAD_PARENT(pad));
    changed_.wait(lock, [&] { return loan_.info == nullptr || is_closed_; });
    return std::exchange(loan_, {}).passes ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
  }

  bool is_waiting() {
    const std::lock_guard lock(mutex_);
    return loan_.info != nullptr && !is_closed_;
  }

  /// No Python object is made under the lock: that may collect garbage, which may close this tap.
  std::pair<Ref<GstBuffer>, Ref<GstCaps>> borrow() {
    const std::lock_guard lock(mutex_);
    if (loan_.info == nullptr) return {};
    return {Ref<GstBuffer>::share(GST_PAD_PROBE_INFO_BUFFER(loan_.info)),
            Ref<GstCaps>::share(loan_.caps)};
  }

  /// Runs `change` on the borrowed buffer, made writable, and on its element, unless close() has
  /// dropped it.
  template <class Change>
  void edit(const Change& change) {
    const std::lock_guard lock(mutex_);
    if (loan_.info != nullptr) change(gstcudatensor::writable_buffer(loan_.info), loan_.element);
  }

  void give_back(bool passes) {
    const std::lock_guard lock(mutex_);
    loan_ = {.passes = passes};
    changed_.notify_one();
  }

  /// From now on buffers are dropped, so that the pipeline can stop.
  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

 private:
  struct Loan {
    GstPadProbeInfo* info = nullptr;  // Null once it is given back.
    GstElement* element = nullptr;
    GstCaps* caps = nullptr;
    bool passes = false;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  Loan loan_;
  bool is_closed_ = false;
};

using SharedTap = std::shared_ptr<Tap>;

Object add_tap(const Element& element) {
  Ref pad(gst_element_get_static_pad(element.get(), "src"));
  if (!pad && element->numsrcpads == 0)
    pad = Ref(gst_element_get_static_pad(element.get(), "sink"));
  require(bool(pad), GST_OBJECT_NAME(element.get()),
          " has no single output; put an identity after it, and name that");
  const auto tap = std::make_shared<Tap>();
  gst_pad_add_probe(
      pad.get(), GST_PAD_PROBE_TYPE_BUFFER,
      [](GstPad* own, GstPadProbeInfo* info, gpointer data) {
        return (*static_cast<SharedTap*>(data))->lend(own, info);
      },
      new SharedTap(tap), [](gpointer data) { delete static_cast<SharedTap*>(data); });
  return handle(tap);
}

Object borrow(const SharedTap& tap) {
  const auto [buffer, caps] = tap->borrow();
  return buffer ? to_python(buffer.get(), caps.get()) : none();
}

Object is_waiting(const SharedTap& tap) { return truth(tap->is_waiting()); }
void give_back(const SharedTap& tap, int passes) { tap->give_back(passes != 0); }
void close_tap(const SharedTap& tap) { tap->close(); }

Object attach(const SharedTap& tap, const std::string& name, Tensor tensor) {
  tap->edit([&](GstBuffer* buffer, GstElement* element) {
    gstcudatensor::attach(buffer, name.c_str(), tensor);
    tensor = Tensor::find(buffer, name.c_str());
    GstCudaTensorSlot first = GST_CUDA_TENSOR_SLOT_INIT;
    gst_cuda_tensor_get_slot(tensor.get(), 0, &first, nullptr);
    if (first.source == GST_CUDA_TENSOR_NO_SOURCE) gst::warn_of_no_source(element, name);
  });
  return handle(std::move(tensor));
}

void set_objects(const SharedTap& tap, guint frame, PyObject* boxes, PyObject* scores,
                 PyObject* classes, PyObject* labels) {
  const auto all_boxes = items_of<GstCudaTensorBox>(boxes);
  const auto all_scores = items_of<float>(scores);
  const auto all_classes = items_of<gint32>(classes);
  const std::vector<std::string> texts = texts_of(labels);
  tap->edit([&](GstBuffer* buffer, GstElement* element) {
    gstcudatensor::set_objects(buffer, frame, all_boxes, all_scores, all_classes, texts);
    gst::warn_of_unit_boxes(element, all_boxes, [](const GstCudaTensorBox& box) {
      return std::pair(box.right, box.bottom);
    });
  });
}

void add_region(const SharedTap& tap, PyObject* arguments) {
  GstCudaTensorSlot slot = GST_CUDA_TENSOR_SLOT_INIT;
  GstCudaTensorBox box{};
  int id = 0;
  const char* label = nullptr;
  if (!PyArg_ParseTuple(arguments, "ilK(dddd)iz:add_region", &slot.source, &slot.frame, &slot.pts,
                        &box.left, &box.top, &box.right, &box.bottom, &id, &label))
    throw Raised();
  tap->edit([&](GstBuffer* buffer, GstElement* /*element*/) {
    gstcudatensor::add_region(buffer, slot, box, id, label);
  });
}

}  // namespace

PyMethodDef tap_methods[] = {
    method<add_tap>("add_tap"),       method<is_waiting>("is_waiting"),   method<borrow>("borrow"),
    method<give_back>("give_back"),   method<close_tap>("close_tap"),     method<attach>("attach"),
    method<add_region>("add_region"), method<set_objects>("set_objects"), {},
};

}  // namespace cudatensor::python
