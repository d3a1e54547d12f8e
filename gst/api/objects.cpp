// Reading and setting the objects of a buffer's frames.
#include "gst/core/objects.hpp"

#include <cmath>
#include <span>

#include "gst/api/boundary.hpp"
#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;

namespace {

struct OwnedObject : GstCudaTensorObject {
  SharedText label_text;
};

void check_frame(guint frame, const SlotTable& frames) {
  const size_t count = frames ? frames->size() : kMaxSlots;
  require(frame < count, "there is no frame ", frame, " among ", count);
}

std::vector<Object> checked_objects(gsize count, const gfloat* boxes, const gfloat* scores,
                                    const gint32* classes) {
  if (count > 0 && (boxes == nullptr || scores == nullptr || classes == nullptr))
    throw InvalidArgument("boxes, scores or classes is NULL");
  std::vector<Object> objects(count);
  for (gsize i = 0; i < count; ++i) {
    const gfloat* edge = boxes + 4 * i;
    objects[i] = {{edge[0], edge[1], edge[2], edge[3]}, scores[i], classes[i], classes[i]};
    objects[i].box.check();
    require(std::isfinite(scores[i]), "score ", i, " is ", scores[i], "; it must be finite");
    require(classes[i] >= 0, "class ", i, " is ", classes[i], "; it must be 0 or more");
  }
  return objects;
}

Labels copy_labels(const gchar* const* labels) {
  if (labels == nullptr) return nullptr;
  std::vector<std::string> texts;
  while (*labels != nullptr) texts.emplace_back(*labels++);
  return std::make_shared<const std::vector<std::string>>(std::move(texts));
}

}  // namespace

GPtrArray* gst_cuda_tensor_get_objects(GstBuffer* buffer, guint frame, GError** error) {
  return guard(error, [&] {
    const SlotTable frames = frame_slots(&given(buffer, "buffer"));
    check_frame(frame, frames);
    const std::optional<Objects> objects = read_objects(buffer, frames);
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func([](gpointer item) {
      delete static_cast<OwnedObject*>(static_cast<GstCudaTensorObject*>(item));
    });
    if (!objects || frame >= objects->lists.size()) return std::exchange(list, nullptr);
    for (const Object& object : objects->lists[frame]) {
      const auto& [left, top, right, bottom] = object.box;
      const SharedText label = objects->label_of(object);
      GstCudaTensorObject* item = new OwnedObject{{.box = {left, top, right, bottom},
                                                   .score = object.score,
                                                   .class_id = object.class_id,
                                                   .label = label ? label->c_str() : nullptr,
                                                   .track = object.track},
                                                  label};
      g_ptr_array_add(list, item);
    }
    return std::exchange(list, nullptr);
  });
}

gboolean gst_cuda_tensor_set_objects(GstBuffer* buffer, guint frame, gsize n_objects,
                                     const gfloat* boxes, const gfloat* scores,
                                     const gint32* classes, const gchar* const* labels,
                                     GError** error) {
  return guard(error, [&] {
    const SlotTable frames = frame_slots(&writable(buffer));
    check_frame(frame, frames);
    std::vector<Object> list = checked_objects(n_objects, boxes, scores, classes);
    std::optional<Objects> objects = read_objects(buffer, frames);
    if (!objects) objects = Objects::none_in(frames ? *frames : std::vector<Slot>());
    if (objects->lists.size() <= frame) objects->lists.resize(frame + 1);
    objects->set(frame, std::move(list), copy_labels(labels));

    const SharedTensor* image = find_image_of_frames(buffer);
    attach_objects(buffer, *objects, frames,
                   image != nullptr ? image->type.shape[0] : batch_capacity(buffer));
  });
}
