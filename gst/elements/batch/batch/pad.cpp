#include "gst/elements/batch/batch/pad.hpp"

namespace cudatensor::gst {
namespace {

struct Instance {
  GstPad parent;
  BatchPad* object;
};

GObjectClass* parent_class = nullptr;

void init_class(gpointer klass, gpointer /*data*/) noexcept {
  parent_class = G_OBJECT_CLASS(g_type_class_peek_parent(klass));
  G_OBJECT_CLASS(klass)->finalize = [](GObject* pad) {
    delete &BatchPad::of(pad);
    parent_class->finalize(pad);
  };
  expose_properties<BatchPad, BatchPad::of>(G_OBJECT_CLASS(klass));
}

void init_instance(GTypeInstance* instance, gpointer /*klass*/) noexcept {
  reinterpret_cast<Instance*>(instance)->object = new BatchPad;
  BatchPad::of(instance).belong_to(reinterpret_cast<GstObject*>(instance));
}

void init_child_proxy(gpointer interface, gpointer /*data*/) {
  auto* proxy = static_cast<GstChildProxyInterface*>(interface);
  proxy->get_children_count = [](GstChildProxy* element) -> guint {
    GST_OBJECT_LOCK(element);
    const guint count = GST_ELEMENT(element)->numsinkpads;
    GST_OBJECT_UNLOCK(element);
    return count;
  };
  proxy->get_child_by_index = [](GstChildProxy* element, guint index) {
    GST_OBJECT_LOCK(element);
    auto pad = Ref<GstPad>::share(
        static_cast<GstPad*>(g_list_nth_data(GST_ELEMENT(element)->sinkpads, index)));
    GST_OBJECT_UNLOCK(element);
    return G_OBJECT(pad.release());
  };
}

}  // namespace

GType BatchPad::type() {
  static const GType registered =
      g_type_register_static_simple(GST_TYPE_PAD, "GstCudaBatchPad", sizeof(GstPadClass),
                                    init_class, sizeof(Instance), init_instance, GTypeFlags{});
  return registered;
}

BatchPad& BatchPad::of(gpointer pad) { return *static_cast<Instance*>(pad)->object; }

void BatchPad::add_child_proxy(GType element_type) {
  const GInterfaceInfo info{.interface_init = init_child_proxy};
  g_type_add_interface_static(element_type, GST_TYPE_CHILD_PROXY, &info);
}

}  // namespace cudatensor::gst
